// What an emulated kernel sees of the thread that runs it.
#pragma once

namespace hone::emulator {

struct Position {
  unsigned x, y, z;

  unsigned product() const { return x * y * z; }
  Position at(unsigned number) const { return {number % x, number / x % y, number / x / y}; }
};

struct Machine {
  unsigned thread;
  unsigned block;
  unsigned* shared;
  void (*barrier)();
  // Waits for the whole warp, and gives what each lane passed. Those stay valid until the next
  // exchange.
  const void* const* (*exchange)(const void* mine, unsigned bytes);
  Position blocks;
  Position threads;
  Position block_position;
  const Position* thread_positions;
};

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostExchanged = 32;  // Bytes.
constexpr unsigned kPoison = 0x7fd5a5a5;

}  // namespace hone::emulator
