#include "server/services/best_calls.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <thread>

#include "kernels/cpu/host.h"
#include "kernels/lookup.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "server/services/services.h"

namespace hone {
namespace {

// gRPC holds back the calls beyond these until one is taken up.
constexpr int kAwaitedCalls = 64;

unsigned cores() { return std::max(2U, std::thread::hardware_concurrency()); }

struct Call {
  grpc::ServerContext context;
  v1::GetBestRequest request;
  grpc::ServerAsyncResponseWriter<v1::Best> writer{&context};
  std::atomic<bool> answered = false;

  // The call may be gone once this returns.
  void finish(const v1::Best& best, const grpc::Status& status) {
    answered = true;
    writer.Finish(best, status, this);
  }
};

}  // namespace

Query query_of(House& house, const v1::GetBestRequest& request) {
  const Workload workload = rpc::read(request.workload());
  Query query{{workload, {}, rpc::read_enum<Cache>("cache", request.cache())},
              rpc::read_max_error(request.max_error()).value_or(default_max_error(workload.out)),
              printable(request.family())};
  validate_max_error(query.max_error);
  TargetChoice choice = rpc::read(request.target());
  if (request.target().target().empty()) choice.target = name(workload.usual_backend());
  query.problem.target = resolve_target(
      choice,
      {[&] { return *house.shared.offers(); }, [&] { return house.readers.remembered_targets(); },
       [&] { return stored_targets(*house.readers.store()); }, cpu::host_targets});
  return query;
}

v1::Best best_for(House& house, const Query& query, bool with_program) {
  if (!with_program) return rpc::to_message(*house.readers.best(query));
  return rpc::to_message(look_up(*house.readers.store(), query, house.readers.families()), true);
}

class BestCalls::Pollers {
 public:
  Pollers(House& house, TunerBase& service, grpc::ServerCompletionQueue& queue)
      : house_(house), service_(service), queue_(queue) {
    for (int i = 0; i < kAwaitedCalls; ++i) await_call();
    for (unsigned i = 0; i < std::clamp(cores() / 2, 2U, 16U); ++i)
      threads_.emplace_back([this] { poll(); });
  }

 private:
  void await_call() {
    ++calls_;
    auto* call = new Call;
    service_.RequestGetBest(&call->context, &call->request, &call->writer, &queue_, &queue_, call);
  }

  // A server that shuts down fails the awaited calls, and the last call to end closes the queue.
  void poll() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      auto* call = static_cast<Call*>(tag);
      if (ok && !call->answered) {
        await_call();
        answer(*call);
      } else {
        delete call;
        if (--calls_ == 0) queue_.Shutdown();
      }
    }
  }

  void answer(Call& call) {
    v1::Best best;
    std::optional<Query> unknown;
    const grpc::Status status =
        serve(house_, call.context, {"GetBest", TokenRole::read, 1}, [&](const Caller&) {
          const Query query = query_of(house_, call.request);
          const auto known =
              call.request.with_program() ? nullptr : house_.readers.remembered(query);
          if (known) best = rpc::to_message(*known);
          if (!known) unknown = query;
        });
    if (!unknown) return call.finish(best, status);
    boost::asio::post(lookups_, [this, &call, query = *unknown] { look_up_for(call, query); });
  }

  void look_up_for(Call& call, const Query& query) {
    v1::Best best;
    const grpc::Status status = rpc::status_of([&] {
      house_.shared.require_running();
      if (call.context.deadline() < std::chrono::system_clock::now())
        fail(ErrorKind::unavailable, "the caller has gone");
      best = best_for(house_, query, call.request.with_program());
    });
    call.finish(best, status);
  }

  House& house_;
  TunerBase& service_;
  grpc::ServerCompletionQueue& queue_;
  std::atomic<int> calls_ = 0;
  boost::asio::thread_pool lookups_{cores()};
  std::vector<std::jthread> threads_;  // Joined first, by when no call is left.
};

BestCalls::BestCalls(House& house, TunerBase& service, grpc::ServerCompletionQueue& queue)
    : pollers_(std::make_unique<Pollers>(house, service, queue)) {}

BestCalls::~BestCalls() = default;

}  // namespace hone
