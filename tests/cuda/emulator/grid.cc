#include "tests/cuda/emulator/grid.h"

#include <algorithm>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <memory>
#include <tuple>
#include <vector>

namespace hone::emulator {
namespace {

using boost::context::fiber;

constexpr unsigned kWarp = 32;
constexpr size_t kStackBytes = 64 << 10;
constexpr size_t kGuardWords = 1024;

enum class State { at_barrier, in_exchange, ended };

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
  Offers offered;
  Offers settled;
  std::array<const void*, kWarp> views;
};

Block& block() {
  static auto* const only = new Block;  // Never destroyed, since a fault leaves fibers half way.
  return *only;
}

void pause(State state) {
  Thread& thread = block().threads[machine().thread];
  thread.state = state;
  thread.scheduler = std::move(thread.scheduler).resume();
}

const void* const* exchange(const void* mine, unsigned bytes) {
  std::memcpy(block().offered[machine().thread % kWarp].data(), mine, bytes);
  pause(State::in_exchange);
  return block().views.data();
}

// Until all its lanes are at a barrier or have ended. False if only some reach an exchange.
bool run_warp(unsigned first) {
  while (true) {
    unsigned exchanging = 0;
    for (unsigned number = first; number < first + kWarp; ++number) {
      Thread& thread = block().threads[number];
      if (!thread.own) continue;
      machine().thread = number;
      thread.own = std::move(thread.own).resume();
      exchanging += thread.state == State::in_exchange ? 1 : 0;
    }
    if (exchanging != kWarp) return exchanging == 0;
    block().settled = block().offered;
  }
}

template <class... Pointers>
void call(void* entry, Pointers... pointers) {
  reinterpret_cast<void (*)(Pointers...)>(entry)(pointers...);
}

bool run_block(void* entry, unsigned threads, const Arguments& arguments) {
  for (unsigned number = 0; number < threads; ++number) {
    Thread& thread = block().threads[number];
    thread.own =
        fiber(std::allocator_arg, KeptStack{&thread.stack},
              [&thread, entry, &arguments](fiber&& scheduler) {
                thread.scheduler = std::move(scheduler);
                std::apply([entry](auto... pointers) { call(entry, pointers...); }, arguments);
                thread.state = State::ended;
                return std::move(thread.scheduler);
              });
  }
  while (true) {
    const unsigned last = (threads - 1) / kWarp * kWarp;
    for (unsigned first = 0; first <= last; first += kWarp) {
      if (!run_warp(machine().block % 2 == 0 ? first : last - first)) return false;
    }
    const auto waiting =
        std::count_if(block().threads.begin(), block().threads.begin() + threads,
                      [](const Thread& each) { return each.state == State::at_barrier; });
    if (waiting != threads) return waiting == 0;
  }
}

}  // namespace

Machine& machine() {
  static Machine only = {0, 0, nullptr, [] { pause(State::at_barrier); }, exchange};
  return only;
}

bool run_grid(void* entry, Position blocks, Position threads, unsigned shared_bytes,
              const Arguments& arguments) {
  for (unsigned lane = 0; lane < kWarp; ++lane) block().views[lane] = block().settled[lane].data();
  std::vector<unsigned> memory(2 * kGuardWords + shared_bytes / 4, kPoison);
  machine().shared = memory.data() + kGuardWords;
  std::vector<Position> positions(threads.product());
  for (unsigned number = 0; number < positions.size(); ++number)
    positions[number] = threads.at(number);
  machine().blocks = blocks;
  machine().threads = threads;
  machine().thread_positions = positions.data();
  for (machine().block = 0; machine().block < blocks.product(); ++machine().block) {
    machine().block_position = blocks.at(machine().block);
    if (!run_block(entry, threads.product(), arguments)) return false;
    std::fill_n(machine().shared, shared_bytes / 4, kPoison);
  }
  return std::all_of(memory.begin(), memory.end(), [](unsigned word) { return word == kPoison; });
}

}  // namespace hone::emulator
