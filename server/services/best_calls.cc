#include "server/services/best_calls.h"

#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <thread>

#include "kernels/lookup/lookup.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/runtime/discovery.h"
#include "schema/custom/named_kernel.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "server/services/queue_users.h"
#include "server/services/remembered_replies.h"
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

Query query_of(ServerState& server, const v1::GetBestRequest& request) {
  Workload workload = rpc::read(request.workload());
  if (workload.as<NamedKernel>() != nullptr)
    workload = one_kernel_for(server.readers.store()->finals, workload, request.target().target());
  Query query{{workload, {}, rpc::read_enum<Cache>("cache", request.cache())},
              rpc::read_max_error(request.max_error()).value_or(default_max_error(workload.out)),
              printable(request.family())};
  validate_max_error(query.max_error);
  TargetChoice choice = rpc::read(request.target());
  if (request.target().target().empty()) choice.target = name(workload.usual_backend());
  query.problem.target =
      resolve_target(choice, {[&] { return *server.shared.offers(); },
                              [&] { return *server.readers.remembered_targets(); },
                              [&] { return stored_targets(server.readers.store()->finals); },
                              [] { return local_targets(); }});
  return query;
}

v1::Best best_for(ServerState& server, const Query& query, bool with_program) {
  if (!with_program) return rpc::to_message(*server.readers.best(query));
  return rpc::to_message(look_up(server.readers.store()->finals, query, server.readers.families()),
                         true);
}

class BestCalls::Pollers {
 public:
  Pollers(ServerState& server, TunerBase& service, grpc::ServerCompletionQueue& queue)
      : server_(server), service_(service), queue_(queue) {
    for (int i = 0; i < kAwaitedCalls; ++i) await_call();
    for (unsigned i = 0; i < std::clamp(cores() / 2, 2U, 16U); ++i)
      threads_.emplace_back([this] { poll(); });
  }
  Pollers(const Pollers&) = delete;
  Pollers& operator=(const Pollers&) = delete;
  ~Pollers() { users_.leave(); }

 private:
  void await_call() {
    users_.join();
    auto* call = new Call;
    service_.RequestGetBest(&call->context, &call->request, &call->writer, &queue_, &queue_, call);
  }

  void poll() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      auto* call = static_cast<Call*>(tag);
      if (ok && !call->answered) {
        await_call();
        answer(*call);
      } else {
        delete call;
        users_.leave();
      }
    }
  }

  void answer(Call& call) {
    std::shared_ptr<const v1::Best> best;
    std::optional<Query> unknown;
    const grpc::Status status =
        serve(server_, call.context, {"GetBest", TokenRole::read, 1},
              [&](const Caller&) { best = replies_.reply_to(call.request, unknown); });
    if (!unknown) return call.finish(best ? *best : v1::Best::default_instance(), status);
    boost::asio::post(lookups_, [this, &call, query = *unknown] { look_up_for(call, query); });
  }

  void look_up_for(Call& call, const Query& query) {
    v1::Best best;
    const grpc::Status status = rpc::status_of([&] {
      server_.shared.require_running();
      if (call.context.deadline() < std::chrono::system_clock::now())
        fail(ErrorKind::unavailable, "the caller has gone");
      best = best_for(server_, query, call.request.with_program());
    });
    call.finish(best, status);
  }

  ServerState& server_;
  TunerBase& service_;
  grpc::ServerCompletionQueue& queue_;
  RememberedReplies replies_{server_};
  QueueUsers users_{queue_};
  boost::asio::thread_pool lookups_{cores()};
  std::vector<std::jthread> threads_;  // Joined first, by when no call is left.
};

BestCalls::BestCalls(ServerState& server, TunerBase& service, grpc::ServerCompletionQueue& queue)
    : pollers_(std::make_unique<Pollers>(server, service, queue)) {}

BestCalls::~BestCalls() = default;

}  // namespace hone
