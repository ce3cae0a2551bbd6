#include "bench/fleet/queries.h"

#include <algorithm>
#include <random>

#include "base/clock.h"
#include "base/error.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "kernels/cpu/host.h"
#include "schema/rpc/channel.h"
#include "schema/workload_text.h"
#include "store/store.h"

namespace hone::bench {
namespace {

constexpr size_t kMostOpenCalls = 64;

void require_exact(const v1::Best& best) {
  if (best.match() != v1::MATCH_EXACT) fail("a tuned workload had no exact match");
}

struct Call {
  double due = 0;
  std::unique_ptr<grpc::ClientContext> context = rpc::context_with_deadline(60);
  grpc::Status status;
  v1::Best best;
  v1::BatchGetBestResponse bests;
};

}  // namespace

std::vector<v1::GetBestRequest> requests_for(const Path& database) {
  const std::string target = cpu::host_targets()[0].name();
  std::vector<v1::GetBestRequest> requests;
  for (const Workload& workload :
       Store::open_for_reading(database).finals.tuned_workloads("", INT64_MAX)) {
    requests.emplace_back().mutable_workload()->set_text(to_text(workload));
    requests.back().mutable_target()->set_target(target);
  }
  return requests;
}

std::vector<double> ask_steadily(const Endpoint& server,
                                 const std::vector<v1::GetBestRequest>& requests,
                                 const QueryLoad& load) {
  const std::shared_ptr<grpc::Channel> channel = rpc::open_channel(server);
  rpc::await_connection(*channel, 10);
  v1::Tuner::Stub stub(channel);
  grpc::CompletionQueue queue;
  std::mt19937 random;
  std::map<void*, std::unique_ptr<Call>> open;
  const auto begin = [&](double due) {
    auto call = std::make_unique<Call>(Call{due});
    v1::BatchGetBestRequest batch;
    for (int i = 0; i < load.batch; ++i)
      *batch.add_requests() = requests[random() % requests.size()];
    if (load.batch == 1) {
      stub.AsyncGetBest(call->context.get(), batch.requests(0), &queue)
          ->Finish(&call->best, &call->status, call.get());
    } else {
      stub.AsyncBatchGetBest(call->context.get(), batch, &queue)
          ->Finish(&call->bests, &call->status, call.get());
    }
    open[call.get()] = std::move(call);
  };
  const auto calls = static_cast<size_t>(load.seconds * load.rate / load.batch);
  const double start = steady_seconds();
  std::vector<double> waits;
  while (waits.size() < calls) {
    const size_t begun = waits.size() + open.size();
    const double due = start + static_cast<double>(begun) * load.batch / load.rate;
    const double pause = begun < calls && open.size() < kMostOpenCalls ? due - steady_seconds() : 1;
    void* tag = nullptr;
    bool ok = false;
    if (pause <= 0) {
      begin(due);
    } else if (queue.AsyncNext(&tag, &ok,
                               std::chrono::system_clock::now() +
                                   std::chrono::microseconds(std::llround(1e6 * pause))) ==
               grpc::CompletionQueue::GOT_EVENT) {
      const std::unique_ptr<Call> call = std::move(open.extract(tag).mapped());
      waits.push_back(steady_seconds() - call->due);
      rpc::check(call->status, server.address);
      for (int i = 0; i < load.batch; ++i)
        require_exact(load.batch == 1 ? call->best : call->bests.results(i).best());
    }
  }
  std::ranges::sort(waits);
  return waits;
}

double ask_each(const Endpoint& server, const std::vector<v1::GetBestRequest>& requests) {
  v1::Tuner::Stub stub(rpc::open_channel(server));
  const double start = steady_seconds();
  for (const v1::GetBestRequest& request : requests) {
    Call call;
    rpc::check(stub.GetBest(call.context.get(), request, &call.best), server.address);
    require_exact(call.best);
  }
  return (steady_seconds() - start) / static_cast<double>(requests.size());
}

}  // namespace hone::bench
