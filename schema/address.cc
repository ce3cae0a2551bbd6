#include "schema/address.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace hone {
namespace {

bool is_loopback(const std::string& host) {
  in_addr four{};
  if (inet_pton(AF_INET, host.c_str(), &four) == 1) return ntohl(four.s_addr) >> 24 == 127;
  in6_addr six{};
  return host.starts_with('[') && host.ends_with(']') &&
         inet_pton(AF_INET6, host.substr(1, host.size() - 2).c_str(), &six) == 1 &&
         IN6_IS_ADDR_LOOPBACK(&six);
}

}  // namespace

std::string checked_address(const std::string& address, bool insecure) {
  const std::string shown = printable(address, 200);
  if (address.starts_with("unix:") && address.size() > 5) {
    const std::string path = std::filesystem::absolute(address.substr(5)).lexically_normal();
    if (path.size() >= sizeof(sockaddr_un::sun_path)) {
      reject("the socket's path in {} is longer than {} bytes", shown,
             sizeof(sockaddr_un::sun_path) - 1);
    }
    return "unix:" + path;
  }
  const size_t colon = address.rfind(':');
  const int64_t port =
      colon == std::string::npos ? -1 : parse_integer(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535)
    reject("the address '{}' is neither HOST:PORT nor unix:PATH", shown);
  std::string host = to_lower(address.substr(0, colon));
  if (host == "localhost") host = "127.0.0.1";
  if (!is_loopback(host)) {
    reject(
        "{} is not a loopback address, and this release has no TLS; use unix:PATH, or "
        "127.0.0.1:PORT with --insecure and an SSH tunnel",
        shown);
  }
  if (!insecure) reject("{} needs --insecure, since it has no TLS and no token", shown);
  return fmt::format("{}:{}", host, port);
}

}  // namespace hone
