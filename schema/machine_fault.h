// A failure that says nothing about the kernel, such as a full disk or a killed compiler. It is
// `infeasible`, so it drops no best and the next job tries the kernel again. Its reason sets it
// apart from a config that merely does not fit its device, and so makes the job fail.
#pragma once

#include "schema/trial.h"

namespace hone {

constexpr const char* kMachineFault = "the machine failed: ";

inline Outcome machine_fault(const std::string& cause) {
  return failure(Status::infeasible, kMachineFault + cause);
}

inline bool is_machine_fault(const Outcome& outcome) {
  return outcome.status == Status::infeasible &&
         outcome.reason.find(kMachineFault) != std::string::npos;
}

}  // namespace hone
