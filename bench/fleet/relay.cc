#include "bench/fleet/relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <vector>

#include "base/error.h"

namespace hone::bench {
namespace {

sockaddr_in loopback(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

// False once either end has closed.
bool pass(const Descriptor& from, const Descriptor& to, bool drops) {
  std::array<char, 1 << 16> bytes;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = recv(from.get(), bytes.data(), bytes.size(), MSG_DONTWAIT);
  if (count <= 0) return count < 0 && errno == EAGAIN;
  return drops || send(to.get(), bytes.data(), count, MSG_NOSIGNAL) == count;
}

}  // namespace

Relay::Relay(int server_port)
    : server_port_(server_port), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  if (bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size) != 0 ||
      listen(listener_.get(), 256) != 0 ||
      getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size) != 0) {
    fail_errno("cannot make the relay's socket");
  }
  port_ = ntohs(address.sin_port);
  thread_ = std::thread(&Relay::run, this);
}

Relay::~Relay() {
  stopping_ = true;
  thread_.join();
}

void Relay::accept_one() {
  Link link{Descriptor(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC)),
            Descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0))};
  const sockaddr_in address = loopback(server_port_);
  if (connect(link.server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return;
  const int yes = 1;
  const timeval patience{1, 0};  // With a peer that has stopped reading.
  for (const int end : {link.client.get(), link.server.get()}) {
    setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
    setsockopt(end, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  }
  links_.push_back(std::move(link));
}

void Relay::run() {
  while (!stopping_) {
    std::vector<pollfd> ends = {{listener_.get(), POLLIN}};
    for (const Link& link : links_) {
      ends.push_back({link.client.get(), POLLIN});
      ends.push_back({link.server.get(), POLLIN});
    }
    poll(ends.data(), ends.size(), 20);
    const Cut cut = cut_.exchange(Cut::none);
    links_.remove_if([cut](Link& link) {
      if (link.state == Cut::none) link.state = cut;
      if (link.state == Cut::closed) return true;
      const bool is_whole = link.state == Cut::none;
      // Of a link that is cut, only the client can find out, and only by itself.
      if (link.server && !pass(link.server, link.client, !is_whole)) link.server = Descriptor();
      return (is_whole && !link.server) ||
             !pass(link.client, link.server, link.state == Cut::silent || !link.server);
    });
    if (ends[0].revents != 0) accept_one();
  }
}

}  // namespace hone::bench
