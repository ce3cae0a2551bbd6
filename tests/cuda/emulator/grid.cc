#include "tests/cuda/emulator/grid.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstdio>
#include <cstring>
#include <memory>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/hopper_units.h"

namespace hone::emulator {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;
constexpr size_t kGuardWords = 1024;

constexpr unsigned kLargestCluster = 2;

enum class State { ready, at_barrier, at_cluster_barrier, in_exchange, ended };

struct Thread {
  std::vector<char> stack;
  fiber own;
  fiber scheduler;
  State state = State::ended;
};

// A thread's stack serves each block in turn.
struct KeptStack {
  std::vector<char>* memory;

  boost::context::stack_context allocate() const {
    memory->resize(kStackBytes);
    boost::context::stack_context stack;
    stack.size = kStackBytes;
    stack.sp = memory->data() + kStackBytes;
    return stack;
  }
  void deallocate(boost::context::stack_context&) const {}
};

using Offers = std::array<std::array<unsigned, kMostExchanged / 4>, kWarp>;

struct Block {
  std::array<Thread, kMostThreads> threads;
  std::array<Offers, kMostThreads / kWarp> offered;
  std::vector<unsigned> memory;  // This is its shared memory, between guards.
  Position position;
};

struct Cluster {
  Geometry geometry;
  std::array<Block, kLargestCluster> blocks;
  Offers settled;
  std::array<const void*, kWarp> views;

  std::span<Thread> threads_of(unsigned rank) {
    return std::span(blocks[rank].threads).first(geometry.threads.product());
  }
};

Cluster& cluster() {
  static auto* const only = new Cluster;  // Never destroyed, since a fault leaves fibers half way.
  return *only;
}

void pause(State state) {
  Thread& thread = cluster().blocks[machine().rank].threads[machine().thread];
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

const void* const* exchange(const void* mine, unsigned bytes) {
  const unsigned thread = machine().thread;
  std::memcpy(cluster().blocks[machine().rank].offered[thread / kWarp][thread % kWarp].data(), mine,
              bytes);
  pause(State::in_exchange);
  return cluster().views.data();
}

// Lets the threads go on if all of them are in this state.
bool release(std::span<Thread> threads, State state) {
  if (!std::ranges::all_of(threads, [&](const Thread& each) { return each.state == state; }))
    return false;
  for (Thread& thread : threads) thread.state = State::ready;
  return true;
}

// Runs it until each of its lanes waits or has ended. The result is false if none could run.
bool run_warp(unsigned rank, unsigned first) {
  Block& block = cluster().blocks[rank];
  machine().rank = rank;
  machine().block_position = block.position;
  machine().shared = block.memory.data() + kGuardWords;
  const std::span<Thread> lanes = std::span(block.threads).subspan(first, kWarp);
  for (bool has_run = false;; cluster().settled = block.offered[first / kWarp]) {
    for (Thread& thread : lanes) {
      if (thread.state != State::ready) continue;
      machine().thread = &thread - block.threads.data();
      thread.own = std::move(thread.own).resume();
      has_run = true;
    }
    if (!release(lanes, State::in_exchange)) return has_run;
  }
}

template <class... Pointers>
void call(void* entry, Pointers... pointers) {
  reinterpret_cast<void (*)(Pointers...)>(entry)(pointers...);
}

void start(Thread& thread, void* entry, const Arguments& arguments) {
  thread.state = State::ready;
  thread.own =
      fiber(std::allocator_arg, KeptStack{&thread.stack},
            [&thread, entry, &arguments](fiber&& scheduler) {
              thread.scheduler = std::move(scheduler);
              std::apply([entry](auto... pointers) { call(entry, pointers...); }, arguments);
              thread.state = State::ended;
              return std::move(thread.scheduler);
            });
}

bool is_in(State state, unsigned rank) {
  return std::ranges::all_of(cluster().threads_of(rank),
                             [&](const Thread& each) { return each.state == state; });
}

bool run_cluster(bool is_backwards) {
  const unsigned size = cluster().geometry.cluster;
  const unsigned warps = (cluster().geometry.threads.product() + kWarp - 1) / kWarp;
  for (bool has_run = true; std::exchange(has_run, false); ++machine().turns) {
    for (unsigned at = 0; at < size * warps; ++at) {
      const unsigned warp = is_backwards ? size * warps - 1 - at : at;
      has_run |= run_warp(warp / warps, warp % warps * kWarp);
    }
    const bool have_met =
        is_in(State::at_cluster_barrier, 0) && is_in(State::at_cluster_barrier, size - 1);
    for (unsigned rank = 0; rank < size; ++rank)
      release(cluster().threads_of(rank), have_met ? State::at_cluster_barrier : State::at_barrier);
  }
  return is_in(State::ended, 0) && is_in(State::ended, size - 1);
}

}  // namespace

Machine& machine() {
  static Machine only = {
      [](bool of_cluster) { pause(of_cluster ? State::at_cluster_barrier : State::at_barrier); },
      exchange, trap, &hopper_units()};
  return only;
}

void give_way() { pause(State::ready); }

void trap(const char* reason) {
  std::fprintf(stderr, "the emulated kernel is stopped: %s\n", reason);
  std::abort();
}

char* shared_bytes(unsigned rank, unsigned address, unsigned bytes) {
  const Geometry& geometry = cluster().geometry;
  if (rank >= geometry.cluster || address < kSharedStart ||
      address + bytes > kSharedStart + geometry.shared_bytes)
    trap("an address is outside shared memory");
  if (rank != machine().rank && is_in(State::ended, rank)) trap("a block is reached after its end");
  return reinterpret_cast<char*>(cluster().blocks[rank].memory.data() + kGuardWords) + address -
         kSharedStart;
}

bool run_grid(void* entry, const Geometry& geometry, const Arguments& arguments) {
  Cluster& own = cluster();
  own.geometry = geometry;
  for (unsigned lane = 0; lane < kWarp; ++lane) own.views[lane] = own.settled[lane].data();
  std::vector<Position> positions(geometry.threads.product());
  for (unsigned number = 0; number < positions.size(); ++number)
    positions[number] = geometry.threads.at(number);
  machine().blocks = geometry.blocks;
  machine().threads = geometry.threads;
  machine().thread_positions = positions.data();
  const unsigned words = geometry.shared_bytes / 4;
  for (Block& block : own.blocks) block.memory.assign(2 * kGuardWords + words, kPoison);
  for (unsigned first = 0; first < geometry.blocks.product(); first += geometry.cluster) {
    for (unsigned rank = 0; rank < geometry.cluster; ++rank) {
      own.blocks[rank].position = geometry.blocks.at(first + rank);
      for (Thread& thread : own.threads_of(rank)) start(thread, entry, arguments);
    }
    if (!run_cluster(first / geometry.cluster % 2 != 0)) return false;
    hopper_units().end_cluster();
    for (unsigned rank = 0; rank < geometry.cluster; ++rank)
      std::fill_n(own.blocks[rank].memory.begin() + kGuardWords, words, kPoison);
  }
  return std::ranges::all_of(own.blocks, [](const Block& block) {
    return std::ranges::count(block.memory, kPoison) == std::ssize(block.memory);
  });
}

}  // namespace hone::emulator
