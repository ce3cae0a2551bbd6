// What an emulated kernel sees of the thread that runs it.
#pragma once

namespace hone::emulator {

struct Position {
  unsigned x, y, z;

  unsigned product() const { return x * y * z; }
  Position at(unsigned number) const { return {number % x, number / x % y, number / x / y}; }
};

enum class Operands { f16, bf16, tf32, bytes, bits };

struct Wgmma {
  void* sums;
  int columns;
  unsigned long a, b;  // These are descriptors.
  Operands operands;
  bool is_a_signed, is_b_signed, is_b_transposed;
};

struct TensorCopy {
  unsigned to;
  const void* map;
  unsigned barrier;
  bool has_windows;
  int rank;
  int coordinates[5];
  int taps[3];
  unsigned
      blocks;  // With 0 it is for this block, and else for those of the cluster whose bits are set.
};

// These are the units of sm_90 that work beside the threads, as the calling thread meets them.
class AsyncUnits {
 public:
  // The thread has written to shared memory, as other units do not see until its fence.
  virtual void note_write(unsigned address, unsigned bytes) = 0;
  virtual void fence_async_proxy() = 0;

  virtual void wgmma(const Wgmma& product) = 0;
  virtual void wgmma_fence() = 0;
  virtual void wgmma_commit() = 0;
  virtual void wgmma_wait(int pending) = 0;

  virtual void barrier_init(unsigned barrier, int arrivals) = 0;
  virtual void barrier_arrive(unsigned barrier, int rank, int expected_bytes) = 0;
  virtual bool barrier_try(unsigned barrier, unsigned parity) = 0;
  virtual void copy(const TensorCopy& copy) = 0;

 protected:
  ~AsyncUnits() = default;
};

struct Machine {
  void (*barrier)(bool of_cluster);
  // Waits for the whole warp, and gives what each lane passed. Those stay valid until the next
  // exchange.
  const void* const* (*exchange)(const void* mine, unsigned bytes);
  // Ends the process, with the reason.
  void (*trap)(const char* reason);
  AsyncUnits* units;
  unsigned thread;
  unsigned rank;   // This is its block's, in the cluster.
  unsigned turns;  // Each warp has had so many.
  unsigned* shared;
  Position blocks;
  Position threads;
  Position block_position;
  const Position* thread_positions;
};

constexpr unsigned kMostThreads = 1024;
constexpr unsigned kMostExchanged = 32;  // Bytes.
constexpr unsigned kPoison = 0x7fd5a5a5;
constexpr unsigned kSharedStart = 1024;  // The driver keeps what lies before.

}  // namespace hone::emulator
