#include "client/commands/commands.h"
#include "client/output/destination.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "client/service/connection.h"
#include "hone/v1/admin.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"

namespace hone {
namespace {

using Stub = v1::Admin::Stub;

constexpr double kCallSeconds = 3600;  // Pruning can take minutes.

// Only a server writes, so a database without one gets a private one.
template <class Request, class Response>
Response call(const Options& options,
              grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&, Response*),
              const Request& request) {
  if (options.server.empty() && !std::filesystem::exists(options.database))
    reject("{} does not exist; hone-server makes it", options.database.string());
  const std::unique_ptr<Connection> connection = Connection::open(options, true);
  Response response;
  const auto context = rpc::context_with_deadline(kCallSeconds);
  rpc::check((Stub(connection->channel()).*method)(context.get(), request, &response),
             connection->address());
  return response;
}

int show(const Options& options, const Json& json, const std::string& text) {
  print(options.json ? json_text(json) : text);
  return 0;
}

}  // namespace

int create_token_command(const Options& options) {
  check_output(options.out, Output::join_string, options);
  v1::CreateTokenRequest request;
  request.set_name(printable(options.name));
  request.set_role(rpc::enum_message<v1::Role>(options.role, 1));
  const v1::CreateTokenResponse made = call(options, &Stub::CreateToken, request);
  const std::string& join = made.join_string();
  if (join.empty()) remark("the server has never listened with TLS, so this is the token alone");
  if (!options.out.empty()) {
    write_secret_file(options.out, (join.empty() ? made.token() : join) + "\n");
    return show(options, {{"name", options.name}, {"role", name(options.role)}}, "");
  }
  return show(options,
              {{"name", options.name},
               {"role", name(options.role)},
               {"token", made.token()},
               {"join_string", join.empty() ? Json() : Json(join)}},
              (join.empty() ? made.token() : join) + "\n");
}

int list_tokens_command(const Options& options) {
  const v1::ListTokensResponse listed = call(options, &Stub::ListTokens, v1::ListTokensRequest());
  Json list = Json::array();
  Table table({"name", "role", "made", "revoked"});
  for (const v1::ListTokensResponse::Token& token : listed.tokens()) {
    const std::string role = name(rpc::read_enum<TokenRole>("role", token.role(), 1));
    const bool is_revoked = token.revoked_ms() != 0;
    list.push_back({{"name", token.name()},
                    {"role", role},
                    {"created_ms", token.created_ms()},
                    {"revoked_ms", is_revoked ? Json(token.revoked_ms()) : Json()}});
    table.add({token.name(), role, local_time(token.created_ms()),
               is_revoked ? local_time(token.revoked_ms()) : ""});
  }
  return show(options, {{"tokens", list}}, table.text());
}

int revoke_token_command(const Options& options) {
  v1::RevokeTokenRequest request;
  request.set_name(printable(options.name));
  call(options, &Stub::RevokeToken, request);
  return show(options, {{"revoked", options.name}},
              fmt::format("the token {} is revoked\n", options.name));
}

int strike_command(const Options& options) {
  const auto& [worker, token] = options.suspect;
  if (worker.empty() == token.empty()) reject("give either --worker or --token");
  v1::StrikeRequest request;
  worker.empty() ? request.set_token(printable(token)) : request.set_worker(printable(worker, 200));
  const v1::StrikeResponse struck = call(options, &Stub::Strike, request);
  return show(options, {{"trials", struck.trials()}, {"finalists", struck.finalists()}},
              fmt::format("struck out {} trials and {} finalists{}\n", struck.trials(),
                          struck.finalists(), token.empty() ? "" : ", and revoked the token"));
}

int prune_command(const Options& options) {
  v1::PruneRequest request;
  request.set_older_than_seconds(options.older_than_seconds);
  const int64_t trials = call(options, &Stub::Prune, request).trials();
  return show(options, {{"trials", trials}}, fmt::format("pruned {} trials\n", trials));
}

}  // namespace hone
