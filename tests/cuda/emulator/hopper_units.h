// Hopper's tensor cores, copy engine and barriers, by the PTX ISA manual. Each does its work at the
// worst time that the manual allows, and traps what it leaves undefined:
//
//   a wgmma   spoils its registers at once, and gives the sums only at the wait. It needs a fence
//             before it, and operands that have been fenced and do not change until then.
//   a copy    spoils its target at once, and lands only when a thread asks its barrier.
#pragma once

#include <map>
#include <vector>

#include "tests/cuda/emulator/machine.h"

namespace hone::emulator {

class HopperUnits final : public AsyncUnits {
 public:
  void note_write(unsigned address, unsigned bytes) override;
  void fence_async_proxy() override;
  void wgmma(const Wgmma& product) override;
  void wgmma_fence() override { own().is_fenced = true; }
  void wgmma_commit() override { ++own().groups; }
  void wgmma_wait(int pending) override;
  void barrier_init(unsigned barrier, int arrivals) override;
  void barrier_arrive(unsigned barrier, int rank, int expected_bytes) override;
  bool barrier_try(unsigned barrier, unsigned parity) override;
  void copy(const TensorCopy& copy) override;

  // Traps if work is still under way, and forgets the cluster.
  void end_cluster();

 private:
  // The first is a block's rank, and the second an address or a thread's number.
  using Key = std::pair<unsigned, unsigned>;

  struct HeldSums {
    std::vector<unsigned> values;
    int group = 0;
  };
  struct Started {
    Wgmma product;
    std::vector<unsigned> operands;
    int group;
  };
  struct Thread {
    std::vector<unsigned> unfenced;  // It has written to the words at these addresses.
    bool is_fenced = false;
    int groups = 0;
    std::map<void*, HeldSums> held;
    std::vector<Started> started;
  };
  struct Barrier {
    int arrivals = 0;
    int missing = 0;
    long bytes = 0;
    unsigned phase = 0;
    std::vector<std::pair<char*, std::vector<char>>> copies;

    void end_phase_if_complete();
  };

  Thread& own();
  Barrier& barrier_at(unsigned rank, unsigned address);
  // Counts the writes to a word that no fence has followed.
  unsigned char& unfenced(unsigned rank, unsigned address);
  std::vector<unsigned> operands_of(const Wgmma& product);

  std::map<Key, Thread> threads_;
  std::map<Key, Barrier> barriers_;
  std::vector<unsigned char> unfenced_;
};

HopperUnits& hopper_units();

}  // namespace hone::emulator
