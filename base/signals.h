// Turns a request to stop into a flag that loops can poll.
#pragma once

namespace hone {

// From now on SIGINT, SIGTERM and SIGHUP (unless ignored, as under nohup) only set the flag. A
// second Ctrl-C ends the process at once, with status 1.
void catch_stop_signals();

bool stop_requested();
void throw_if_stopped();

}  // namespace hone
