#include "server/services/sync_calls.h"

#include <condition_variable>
#include <list>
#include <thread>

#include "base/clock.h"
#include "base/scheduling.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"
#include "server/services/queue_users.h"
#include "server/services/services.h"

namespace hone {
namespace {

constexpr int kAwaitedSyncs = 64;
constexpr double kPollSeconds = 1;
constexpr double kLookAgainSeconds = 0.2;
// Of more idle workers, only the first looks at an offer of work. If it gets some, so does the
// next.
constexpr size_t kMostLookingTogether = 8;

struct SyncCall {
  enum class Event { arrived, answered, ended };
  struct Tag {
    SyncCall* call;
    Event event;
  };

  grpc::ServerContext context;
  v1::SyncRequest message;
  grpc::ServerAsyncResponseWriter<v1::SyncResponse> writer{&context};
  Tag arrived{this, Event::arrived};
  Tag answered{this, Event::answered};
  Tag ended{this, Event::ended};
  int events_to_come = 2;  // These are the last two, in either order.
  std::atomic<bool> has_ended = false;

  Caller caller;
  double start = 0;
  double next_look = 0;
  SyncRequest request;
  SyncReply reply;
  grpc::Status status;
};

// Calls that one thread hands to another.
class Tray {
 public:
  // A null call only wakes the taker.
  void put(SyncCall* call) {
    const std::lock_guard lock(mutex_);
    calls_.push_back(call);
    filled_.notify_one();
  }

  std::vector<SyncCall*> take(const std::stop_token& stop, double seconds) {
    std::unique_lock lock(mutex_);
    filled_.wait_for(lock, stop, std::chrono::duration<double>(seconds),
                     [this] { return !calls_.empty(); });
    return std::exchange(calls_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any filled_;
  std::vector<SyncCall*> calls_;
};

}  // namespace

class SyncCalls::Threads {
 public:
  Threads(ServerState& server, DispatcherService& service, grpc::ServerCompletionQueue& queue,
          bool yields)
      : server_(server), service_(service), queue_(queue) {
    Access(server_.shared).on_work([this] { for_desk_.put(nullptr); });
    for (int i = 0; i < kAwaitedSyncs; ++i) await_call();
    const auto start = [&](void (Threads::*turn)(const std::stop_token&)) {
      return std::jthread([this, turn, yields](const std::stop_token& stop) {
        if (yields) yield_to_other_threads();
        while (!stop.stop_requested()) (this->*turn)(stop);
      });
    };
    courier_ = start(&Threads::deliver);
    desk_ = start(&Threads::attend);
    poller_ = std::jthread([this] { poll(); });
  }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() {
    users_.leave();
    poller_.join();
    Access(server_.shared).on_work({});
  }

 private:
  using Access = SharedCoordinator::Access;

  void await_call() {
    users_.join();
    auto* call = new SyncCall;
    call->context.AsyncNotifyWhenDone(&call->ended);
    service_.RequestSync(&call->context, &call->message, &call->writer, &queue_, &queue_,
                         &call->arrived);
  }

  void poll() {
    void* tag = nullptr;
    for (bool ok = false; queue_.Next(&tag, &ok);) {
      const auto [call, event] = *static_cast<SyncCall::Tag*>(tag);
      if (event == SyncCall::Event::arrived && ok) {
        await_call();
        call->start = steady_seconds();
        call->status = rpc::status_of([this, own = call] {
          own->caller = admit(server_, own->context, TokenRole::worker, 1);
        });
        (call->status.ok() ? for_desk_ : for_courier_).put(call);
        continue;
      }
      if (event == SyncCall::Event::ended) call->has_ended = true;
      if (event != SyncCall::Event::arrived && --call->events_to_come > 0) continue;
      delete call;
      users_.leave();
    }
  }

  void attend(const std::stop_token& stop) {
    bool has_offer = false;
    const double seconds =
        idle_.empty() ? kPollSeconds : idle_.front()->next_look - steady_seconds();
    for (SyncCall* call : for_desk_.take(stop, seconds)) {
      has_offer |= call == nullptr;
      if (call != nullptr) step(*call, &Threads::begin);
    }
    size_t looks = !has_offer ? 0 : idle_.size() > kMostLookingTogether ? 1 : idle_.size();
    if (server_.shared.stopping()) looks = idle_.size();
    for (size_t left = idle_.size();
         left > 0 && (looks > 0 || idle_.front()->next_look <= steady_seconds()); --left) {
      SyncCall& call = *idle_.front();
      idle_.pop_front();
      if (step(call, &Threads::look_again) && looks > 0) --looks;
    }
  }

  // `act` and this tell whether the call is to wait.
  bool step(SyncCall& call, bool (Threads::*act)(SyncCall&)) {
    bool waits = false;
    call.status = rpc::status_of([&] { waits = (this->*act)(call); });
    call.next_look = steady_seconds() + kLookAgainSeconds;
    waits ? idle_.push_back(&call) : for_courier_.put(&call);
    return waits;
  }

  bool begin(SyncCall& call) {
    SyncRequest& request = call.request = rpc::read(call.message);
    // Neither another token nor one who has read the list of workers can speak for this one.
    request.worker.id =
        rpc::secret_digest(call.caller.token + " " + request.worker.id).substr(0, 32);
    request.worker.token = call.caller.token;
    const Access coordinator(server_.shared);
    call.reply = coordinator->sync(request);
    if (!call.reply.keep_lease || !request.reports.empty()) coordinator.offer_work();
    const bool waits = request.lease == 0 && !request.leaving && !call.reply.lease;
    if (waits) server_.shared.require_running();
    return waits;
  }

  bool look_again(SyncCall& call) {
    server_.shared.require_running();
    const Access coordinator(server_.shared);
    // The worker may have said goodbye in another call meanwhile.
    if (call.has_ended || !coordinator->is_attached(call.request.worker.id)) return false;
    call.reply = coordinator->sync(call.request);
    if (call.reply.lease) coordinator.offer_work();
    return !call.reply.lease && steady_seconds() < call.start + kPollSeconds;
  }

  void deliver(const std::stop_token& stop) {
    std::optional<grpc::Status> flushed;
    for (SyncCall* call : for_courier_.take(stop, kPollSeconds)) {
      grpc::Status status = call->status;
      if (status.ok() && !call->reply.stored.empty()) {
        if (!flushed) flushed = rpc::status_of([this] { server_.shared.flush(); });
        status = *flushed;
      }
      v1::SyncResponse response;
      if (status.ok())
        status = rpc::status_of([&] { response = rpc::to_message(call->reply, call->message); });
      server_.metrics.note_call("Sync", status.error_code(), steady_seconds() - call->start);
      call->writer.Finish(response, status, &call->answered);
    }
  }

  ServerState& server_;
  DispatcherService& service_;
  grpc::ServerCompletionQueue& queue_;
  QueueUsers users_{queue_};
  Tray for_desk_;
  Tray for_courier_;
  std::list<SyncCall*> idle_;  // These are the desk's, in the order of their next looks.
  std::jthread courier_;
  std::jthread desk_;
  std::jthread poller_;
};

SyncCalls::SyncCalls(ServerState& server, DispatcherService& service,
                     grpc::ServerCompletionQueue& queue, bool yields)
    : threads_(std::make_unique<Threads>(server, service, queue, yields)) {}

SyncCalls::~SyncCalls() = default;

}  // namespace hone
