#include "client/service/local_server.h"

#include <optional>

#include "base/clock.h"
#include "base/error.h"
#include "base/process.h"
#include "base/signals.h"
#include "base/text.h"
#include "hone/internal/local.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "store/server_lock.h"

namespace hone {
namespace {

constexpr double kStartSeconds = 30;
constexpr double kPollSeconds = 0.01;

// A private server that this process started. It may have other clients by the time we are done, so
// it is never killed.
class Child {
 public:
  explicit Child(const Path& database)
      : output_(memory_file()),
        process_({.arguments = {own_program("hone-server"), "--db",
                                std::filesystem::absolute(database), "--private"},
                  .descriptors = {{2, output_.get()}}}) {}
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { process_.release(); }

  std::optional<Exit> wait(double seconds) { return process_.wait(seconds); }
  std::string last_words() const { return split(trim(contents(output_, 65536)), '\n').back(); }

 private:
  Descriptor output_;
  Process process_;
};

class Hold : public ServerHold {
 public:
  Hold(Path database, std::string address)
      : database_(std::move(database)),
        address_(std::move(address)),
        stub_(internal::Local::NewStub(rpc::open_channel({address_}))),
        stream_(stub_->Hold(&context_)) {
    internal::HoldResponse response;
    taken_ = stream_->Read(&response);
    is_private_ = response.is_private();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  ~Hold() override {
    internal::HoldResponse response;
    stream_->WritesDone();
    const bool stopping = stream_->Read(&response) && response.stopping();
    stream_->Finish();
    try {
      const double deadline = steady_seconds() + kStartSeconds;
      while (stopping && ServerLock::holder(database_) == address_ && steady_seconds() < deadline) {
        sleep_seconds(kPollSeconds);
      }
      if (child_) child_->wait(stopping ? kStartSeconds : 0);
    } catch (const std::exception&) {
      // The server ends by itself all the same.
    }
  }

  const std::string& address() const override { return address_; }
  bool is_private() const override { return is_private_; }
  bool taken() const { return taken_; }
  void adopt(std::unique_ptr<Child> child) { child_ = std::move(child); }

 private:
  Path database_;
  std::string address_;
  std::unique_ptr<internal::Local::Stub> stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReaderWriter<internal::HoldRequest, internal::HoldResponse>> stream_;
  bool taken_ = false;
  bool is_private_ = false;
  std::unique_ptr<Child> child_;
};

}  // namespace

// Other processes may be starting or stopping a server for the same file at any point, so every
// step can lose a race and is simply tried again.
std::unique_ptr<ServerHold> hold_local_server(const Path& database, bool start) {
  std::unique_ptr<Child> child;
  int failures = 0;
  for (const double deadline = steady_seconds() + kStartSeconds; steady_seconds() < deadline;
       sleep_seconds(kPollSeconds)) {
    if (!child) throw_if_stopped();  // A server that we started is taken hold of, so that it ends.
    if (const std::optional<std::string> address = ServerLock::holder(database)) {
      auto hold = address->empty() ? nullptr : std::make_unique<Hold>(database, *address);
      if (!hold || !hold->taken()) continue;
      hold->adopt(std::move(child));
      return hold;
    }
    if (!start) return nullptr;
    if (!child) {
      child = std::make_unique<Child>(database);
    } else if (const std::optional<Exit> exit = child->wait(0)) {
      if (!exit->ok() && ++failures == 3)
        fail("the local server did not start: {}", child->last_words());
      child.reset();
    }
  }
  fail(ErrorKind::unavailable,
       "a server holds {}, but does not answer; it may belong to another user or another machine",
       database.string());
}

}  // namespace hone
