#include <cmath>

#include "base/clock.h"
#include "base/log.h"
#include "hone/v1/admin.grpc.pb.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"
#include "server/services/merges.h"
#include "server/services/services.h"

namespace hone {
namespace {

using Access = SharedCoordinator::Access;
using grpc::ServerContext;

constexpr int64_t kPrunedAtOnce = 5000;  // Workers wait meanwhile.

void check_name(const std::string& name) {
  const auto is_plain = [](unsigned char letter) {
    return (letter < 128 && std::isalnum(letter) != 0) || letter == '-' || letter == '.' ||
           letter == '_';
  };
  if (name.empty() || name.size() > 64 || !std::ranges::all_of(name, is_plain))
    reject("a token's name must have 1 to 64 letters, digits or marks of -._");
}

class AdminService final : public v1::Admin::Service {
 public:
  explicit AdminService(ServerState& server) : server_(server) {}

  grpc::Status CreateToken(ServerContext* context, const v1::CreateTokenRequest* request,
                           v1::CreateTokenResponse* reply) override {
    return change(*context, "CreateToken", [&](const Caller& caller) {
      check_name(request->name());
      const std::string secret = rpc::random_secret();
      const Token token{request->name(), rpc::read_enum<TokenRole>("role", request->role(), 1),
                        unix_milliseconds(), 0, rpc::secret_digest(secret)};
      const Access coordinator(server_.shared);
      coordinator.store().tokens.add(token);
      server_.ledger.reconcile(coordinator.store());
      server_.gate.set_tokens({token});
      log_event("token_created", "token {name} made, of the role {role}",
                {{"name", token.name}, {"role", name(token.role)}, {"token", caller.token}});
      reply->set_token(secret);
      reply->set_join_string(server_.keys.join_string_for(secret));
    });
  }

  grpc::Status ListTokens(ServerContext* context, const v1::ListTokensRequest*,
                          v1::ListTokensResponse* reply) override {
    return serve(server_, *context, {"ListTokens", TokenRole::admin, kListCost},
                 [&](const Caller&) {
                   for (const Token& token : server_.readers.store()->tokens.list()) {
                     v1::ListTokensResponse::Token& entry = *reply->add_tokens();
                     entry.set_name(token.name);
                     entry.set_role(rpc::enum_message<v1::Role>(token.role, 1));
                     entry.set_created_ms(token.created_ms);
                     entry.set_revoked_ms(token.revoked_ms);
                   }
                 });
  }

  grpc::Status RevokeToken(ServerContext* context, const v1::RevokeTokenRequest* request,
                           v1::RevokeTokenResponse*) override {
    return change(*context, "RevokeToken", [&](const Caller& caller) {
      revoke(Access(server_.shared).store(), request->name(), caller);
    });
  }

  grpc::Status Strike(ServerContext* context, const v1::StrikeRequest* request,
                      v1::StrikeResponse* reply) override {
    return change(*context, "Strike", [&](const Caller& caller) {
      const Access coordinator(server_.shared);
      if (!request->token().empty()) revoke(coordinator.store(), request->token(), caller);
      const Tally struck = coordinator->strike({request->worker(), request->token()});
      server_.readers.forget_all();
      log_event("struck", "{trials} trials of {suspect} struck out",
                {{"trials", struck.trials},
                 {"suspect", printable(request->worker() + request->token(), 200)},
                 {"token", caller.token}});
      reply->set_trials(struck.trials);
      reply->set_finalists(struck.finalists);
    });
  }

  grpc::Status Prune(ServerContext* context, const v1::PruneRequest* request,
                     v1::PruneResponse* reply) override {
    return change(*context, "Prune", [&](const Caller& caller) {
      const double seconds = request->older_than_seconds();
      if (!std::isfinite(seconds) || seconds <= 0)
        reject("older_than_seconds={} must be above 0", seconds);
      const int64_t before = unix_milliseconds() - std::llround(1000 * std::min(seconds, 1e12));
      for (int64_t pruned = kPrunedAtOnce; pruned == kPrunedAtOnce && !context->IsCancelled();) {
        server_.shared.require_running();
        pruned = hone::prune(Access(server_.shared).store(), before, kPrunedAtOnce);
        reply->set_trials(reply->trials() + pruned);
        sleep_seconds(0.001);
      }
      log_event("pruned", "{trials} trials pruned",
                {{"trials", reply->trials()}, {"token", caller.token}});
    });
  }

  grpc::Status Merge(ServerContext* context, Merges::Stream* stream,
                     v1::MergeResponse* reply) override {
    return change(*context, "Merge", [&](const Caller& caller) {
      *reply = merges_.serve(*context, *stream);
      log_event("merged", "{trials} trials and {finalists} finalists merged",
                {{"trials", reply->trials()},
                 {"finalists", reply->finalists()},
                 {"token", caller.token}});
    });
  }

 private:
  grpc::Status change(const ServerContext& context, const char* method,
                      const std::function<void(const Caller&)>& handle) {
    return serve(server_, context, {method, TokenRole::admin, kSubmitCost},
                 [&](const Caller& caller) {
                   handle(caller);
                   server_.shared.flush();
                 });
  }

  void revoke(Store& store, const std::string& name, const Caller& caller) {
    store.tokens.revoke(name);
    server_.gate.set_tokens(store.tokens.list());
    server_.ledger.reconcile(store);
    log_event("token_revoked", "token {name} revoked", {{"name", name}, {"token", caller.token}});
  }

  ServerState& server_;
  Merges merges_{server_};
};

}  // namespace

std::unique_ptr<grpc::Service> make_admin_service(ServerState& server) {
  return std::make_unique<AdminService>(server);
}

}  // namespace hone
