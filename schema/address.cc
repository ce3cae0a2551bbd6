#include "schema/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/plain_text.h"
#include "base/text.h"

namespace hone {
namespace {

constexpr std::string_view kScheme = "hone://";
constexpr const char* kWhereFrom = "`hone token create` prints one";

bool is_loopback(const std::string& host) {
  in_addr four{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == 127;
  in6_addr six{};
  return host.starts_with('[') && host.ends_with(']') &&
         inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &six) == 1 &&
         IN6_IS_ADDR_LOOPBACK(&six);
}

bool is_made_of(std::string_view text, std::string_view marks) {
  return std::ranges::all_of(text, [&](unsigned char letter) {
    return (letter < 128 && std::isalnum(letter) != 0) ||
           marks.find(static_cast<char>(letter)) != std::string_view::npos;
  });
}

Endpoint parse_join_string(std::string_view text) {
  const size_t at = text.rfind('@');
  if (at == std::string_view::npos) reject("the join string has no token; {}", kWhereFrom);
  const std::vector<std::string> rest = split(text.substr(at + 1), '/');
  Endpoint endpoint{checked_address(rest[0], false), std::string(text.substr(0, at)),
                    rest.size() > 1 ? to_lower(rest[1]) : ""};
  check_secret(endpoint.token);
  const std::string& print = endpoint.fingerprint;
  if (endpoint.address.starts_with("unix:") || rest.size() > 2 ||
      (rest.size() == 2 &&
       (print.size() != 64 || print.find_first_not_of("0123456789abcdef") != std::string::npos))) {
    reject("the join string is damaged: it must end with HOST:PORT/ and 64 hexadecimal digits");
  }
  return endpoint;
}

}  // namespace

Endpoint parse_endpoint(const std::string& text, bool insecure) {
  const Path file = text.starts_with('@') ? text.substr(1) : "";
  const std::string given(trim(file.empty() ? text : plain_text(read_file(file, 4096), file)));
  if (given.empty() && !file.empty()) reject("{} is empty; {}", file.string(), kWhereFrom);
  Endpoint endpoint;
  if (given.starts_with(kScheme)) {
    endpoint = parse_join_string(given.substr(kScheme.size()));
  } else {
    endpoint.address = checked_address(given, insecure);
    if (!insecure && !endpoint.address.starts_with("unix:")) {
      reject("HOST:PORT needs a token: give a join string, or --insecure on loopback; {}",
             kWhereFrom);
    }
  }
  if (!file.empty()) endpoint.file = std::filesystem::absolute(file);
  return endpoint;
}

std::string join_string(const Endpoint& endpoint) {
  return fmt::format("{}{}@{}{}{}", kScheme, endpoint.token, endpoint.address,
                     endpoint.fingerprint.empty() ? "" : "/", endpoint.fingerprint);
}

void check_host(const std::string& host) {
  const bool is_bracketed = host.starts_with('[') && host.ends_with(']');
  if (host.empty() || host.size() > 253 ||
      !(is_bracketed ? is_made_of(host.substr(1, host.size() - 2), ":.") : is_made_of(host, "-._")))
    reject("a host must be a name, an IPv4 address, or an IPv6 address in brackets");
}

void check_secret(const std::string& token) {
  if (token.size() < 20 || token.size() > 256 || !is_made_of(token, "-._~+/="))
    reject("a token must have 20 to 256 letters, digits or marks of -._~+/=");
}

std::string checked_address(const std::string& address, bool insecure) {
  // What is not an address may be a token that has lost the rest of its join string.
  const bool is_showable = address.find('@') == std::string::npos && address.size() < 20;
  const std::string shown = is_showable ? "'" + printable(address) + "' " : "";
  if (address.starts_with("unix:") && address.size() > 5) {
    const std::string path = std::filesystem::absolute(address.substr(5)).lexically_normal();
    if (path.size() >= sizeof(sockaddr_un::sun_path)) {
      reject("the socket's path is longer than {} bytes", sizeof(sockaddr_un::sun_path) - 1);
    }
    return "unix:" + path;
  }
  const size_t colon = address.rfind(':');
  const int64_t port =
      colon == std::string::npos ? -1 : parse_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535)
    reject("the address {}is neither HOST:PORT, unix:PATH nor a join string", shown);
  std::string host = to_lower(address.substr(0, colon));
  check_host(host);
  if (insecure && host == "localhost") host = "127.0.0.1";
  if (insecure && !is_loopback(host))
    reject("the host {}is not a loopback address, so it cannot go with --insecure", shown);
  return fmt::format("{}:{}", host, port);
}

}  // namespace hone
