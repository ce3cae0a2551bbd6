// Where a server is, and how to know it.
#pragma once

#include <string>

#include "base/files.h"

namespace hone {

struct Endpoint {
  std::string address;  // unix:PATH, or HOST:PORT.
  std::string token;    // If there is one, the connection is TLS.
  // SHA-256 of the certificate's public key. Without it, the system's authorities vouch for HOST.
  std::string fingerprint;
  Path file;  // It was read from this file, if from any.
};

// Takes a join string, @FILE for one in a file, unix:PATH, or with `insecure` a loopback HOST:PORT.
// No error repeats a token.
Endpoint parse_endpoint(const std::string& text, bool insecure);

// hone://TOKEN@HOST:PORT/FINGERPRINT
std::string join_string(const Endpoint& endpoint);

// Takes unix:PATH or HOST:PORT. With `insecure` that must be loopback, and the result holds no name
// that a resolver could lead off the machine.
std::string checked_address(const std::string& address, bool insecure);

// Rejects all but a host's name, an IPv4 address, or an IPv6 address in brackets.
void check_host(const std::string& host);
// Rejects one that is too short to be safe, or that a join string could not hold.
void check_secret(const std::string& token);

}  // namespace hone
