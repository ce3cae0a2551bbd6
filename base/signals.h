// Turns requests to stop into a count that loops can poll.
#pragma once

namespace hone {

// From now on SIGINT, SIGTERM and SIGHUP (unless ignored, as under nohup) only raise the count.
void catch_stop_signals();

int stop_signals_seen();

}  // namespace hone
