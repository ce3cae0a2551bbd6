// What a worker tells the server of one of its devices. To the server, each is a worker of its own.
#pragma once

#include "kernels/runtime/discovery.h"
#include "worker/evaluator.h"

namespace hone {

// `offer` is one of `all`. With `wish` as rather_elsewhere, only a board or an emulator asks others
// to compile.
WorkerInfo introduce(const Offer& offer, const std::vector<Offer>& all, Compiling wish,
                     CompileCache& cache);

// Sets the fault of a device that fails. A CPU whose compiler alone fails has others build for it.
void run_self_test(WorkerInfo& info, Compiling wish, Evaluator& evaluator);

Cooling cooling_for(const Offer& offer);

}  // namespace hone
