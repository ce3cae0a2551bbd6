#include "client/service/connection.h"

#include "base/clock.h"
#include "base/signals.h"
#include "client/output/output.h"
#include "schema/rpc/channel.h"
#include "store/store.h"

namespace hone {
namespace {

constexpr double kPatienceSeconds = 300;
constexpr double kPauseSeconds = 0.2;
// A private server may be dying of this very job, so it gets only so many.
constexpr int kMostRestarts = 3;

}  // namespace

std::unique_ptr<Connection> Connection::open(const Options& options, bool start) {
  rpc::set_up_grpc();
  std::unique_ptr<Connection> connection(new Connection());
  if (!options.server.empty()) {
    connection->connect(parse_endpoint(options.server, options.insecure));
    return connection;
  }
  Store::check_usable(options.database);
  connection->hold_ = hold_local_server(options.database, start);
  if (!connection->hold_) return nullptr;
  connection->database_ = options.database;
  connection->is_private_ = connection->hold_->is_private();
  connection->connect({connection->hold_->address()});
  return connection;
}

// A call that breaks cannot tell whether it arrived, so the first contact is made without one.
void Connection::connect(const Endpoint& server) {
  address_ = server.address;
  channel_ = rpc::open_channel(server);
  const auto deadline = std::chrono::system_clock::now() + std::chrono::seconds(30);
  grpc_connectivity_state state = channel_->GetState(true);
  while ((state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING) &&
         channel_->WaitForStateChange(state, deadline)) {
    state = channel_->GetState(true);
  }
  was_reached_ |= state == GRPC_CHANNEL_READY || hold_;
}

// A private server must not take the database from one that is about to come back.
void Connection::hold_again() {
  hold_.reset();
  if (is_private_ && ++restarts_ > kMostRestarts)
    fail("the local server has stopped {} times; its trials are kept", restarts_);
  hold_ = hold_local_server(database_, is_private_);
  if (hold_) connect({hold_->address()});
}

void Connection::insist(const std::function<void()>& attempt) {
  while (true) {
    try {
      attempt();
      return note_answer();
    } catch (const Error& error) {
      const bool is_away = error.kind() == ErrorKind::unavailable && was_reached_;
      // gRPC's own refusal of a message that is too large has the same code.
      const bool is_busy =
          error.kind() == ErrorKind::exhausted &&
          std::string_view(error.what()).find("try again") != std::string_view::npos;
      if ((!is_away && !is_busy) || stop_requested()) throw;
      if (!trouble_since_ && is_away) remark(fmt::format("{}; trying again", error.what()));
      if (!trouble_since_) trouble_since_ = steady_seconds();
      if (steady_seconds() > *trouble_since_ + kPatienceSeconds) throw;
      sleep_seconds(kPauseSeconds);
      if (is_away && !database_.empty() && !stop_requested()) hold_again();
      if (is_away && database_.empty()) rpc::await_connection(*channel_, 1);
    }
  }
}

}  // namespace hone
