// Where a server listens. A worker runs the code that its server sends, and there is no TLS or
// token yet, so only addresses that stay on this machine are allowed.
#pragma once

#include <string>

namespace hone {

// Takes "unix:PATH", or with `insecure` a loopback "HOST:PORT", and rejects everything else. The
// result holds no host name, so no resolver can lead it off the machine.
std::string checked_address(const std::string& address, bool insecure);

}  // namespace hone
