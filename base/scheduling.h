// Hints to Linux's scheduler. They hold for the calling thread and those that it then starts, and a
// system that refuses them loses only speed.
#pragma once

namespace hone {

// From Linux 6.12 on, the thread gets shorter turns, and with those the processor sooner when it
// wakes. Its share stays the same.
void prefer_short_turns();

// The thread gets turns of the usual length, and a tenth of another thread's share.
void yield_to_other_threads();

}  // namespace hone
