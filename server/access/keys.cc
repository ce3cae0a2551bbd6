#include "server/access/keys.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/plain_text.h"
#include "schema/address.h"
#include "schema/rpc/secrets.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostBytes = 1 << 20;

std::string reachable_name(const std::string& host) {
  if (host != "0.0.0.0" && host != "[::]") return host;
  std::array<char, 256> own{};
  gethostname(own.data(), own.size() - 1);
  return to_lower(own.data());
}

// Reads a file that holds a token alone, or a join string.
std::string secret_in(const Path& file) try {
  std::string text(trim(plain_text(read_file(file, 4096), file)));
  if (text.starts_with("hone://")) return parse_endpoint(text, false).token;
  check_secret(text);
  return text;
} catch (const Error& error) {
  reject("{}: {}", file.string(), error.what());
}

}  // namespace

Keys::Keys(const Path& database, KeyOptions options)
    : folder_(database.string() + ".keys"), options_(std::move(options)) {
  if (options_.certificate.empty() != options_.key.empty())
    reject("--certificate and --key go together");
  for (std::string& host : options_.hosts) check_host(host = to_lower(host));
}

void Keys::prepare(const std::string& host, Store& store) {
  if (options_.hosts.empty()) options_.hosts.push_back(reachable_name(host));
  if (fs::create_directory(folder_)) fs::permissions(folder_, fs::perms::owner_all);
  prepare_certificate();
  for (const TokenRole role :
       {TokenRole::read, TokenRole::submit, TokenRole::worker, TokenRole::admin})
    prepare_token(role, store);
  if (options_.tokens.contains(TokenRole::custom)) prepare_token(TokenRole::custom, store);
}

// The key is kept for ever, so that a new certificate leaves every join string valid.
void Keys::prepare_certificate() {
  const bool is_ours = options_.key.empty();
  if (is_ours) {
    options_.key = folder_ / "key.pem";
    options_.certificate = folder_ / "certificate.pem";
    if (!fs::exists(options_.key)) write_secret_file(options_.key, rpc::make_key());
  }
  const std::string key = read_file(options_.key, kMostBytes);
  const std::string certificate = is_ours ? read_if_present(options_.certificate).value_or("")
                                          : read_file(options_.certificate, kMostBytes);
  try {
    const bool belongs = !(is_ours && certificate.empty()) && rpc::is_key_of(key, certificate);
    if (!is_ours && !belongs) reject("the key is not that of the certificate");
    const auto is_named = [&](const std::string& host) {
      return rpc::is_for_host(certificate, host);
    };
    if (!is_ours || (belongs && std::ranges::all_of(options_.hosts, is_named))) return;
    std::vector<std::string> hosts = options_.hosts;
    for (const char* loopback : {"localhost", "127.0.0.1", "[::1]"}) {
      if (std::ranges::count(hosts, loopback) == 0) hosts.emplace_back(loopback);
    }
    write_secret_file(options_.certificate, rpc::make_certificate(key, hosts));
  } catch (const Error& error) {
    fail(error.kind(), "{} and {}: {}", options_.key.string(), options_.certificate.string(),
         error.what());
  }
}

// The file is written before the store, so that no crash leaves a token that nobody knows.
void Keys::prepare_token(TokenRole role, Store& store) {
  const std::vector<Token> tokens = store.tokens.list();
  const bool is_given = options_.tokens.contains(role);
  const Path file = is_given ? options_.tokens.at(role) : join_file(role);
  const bool had_one = std::ranges::count(tokens, role, &Token::role) > 0;
  // It may be the token itself, and so is not repeated.
  if (is_given && !fs::exists(file))
    reject("--token {}= must name a file, and there is no such", name(role));
  if (!is_given && !fs::exists(file)) {
    if (had_one) return;  // The user has moved it elsewhere.
    write_secret_file(file, rpc::random_secret());
  }
  const std::string secret = secret_in(file);
  const std::string digest = rpc::secret_digest(secret);
  if (!is_given) secrets_[role] = secret;
  const auto known = std::ranges::find(tokens, digest, &Token::digest);
  if (known != tokens.end() && known->role != role)
    reject("{} holds the token {}, of the role {}", file.string(), known->name, name(known->role));
  if (known != tokens.end()) return;
  const bool name_is_free = !is_given && std::ranges::count(tokens, name(role), &Token::name) == 0;
  store.tokens.add({name(role) + (name_is_free ? "" : "-" + digest.substr(0, 8)), role,
                    unix_milliseconds(), 0, digest});
}

void Keys::publish(int port) const {
  write_secret_file(folder_ / "address",
                    fmt::format("{}:{}/{}\n", options_.hosts[0], port,
                                rpc::fingerprint_of(read_file(options_.certificate, kMostBytes))));
  for (const auto& [role, secret] : secrets_)
    write_secret_file(join_file(role), join_string_for(secret) + "\n");
}

std::string Keys::join_string_for(const std::string& secret) const {
  const std::vector<std::string> parts =
      split(trim(read_if_present(folder_ / "address").value_or("")), '/');
  return parts.size() == 2 ? join_string({parts[0], secret, parts[1]}) : "";
}

}  // namespace hone
