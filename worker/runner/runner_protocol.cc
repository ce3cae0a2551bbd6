#include "worker/runner/runner_protocol.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <nlohmann/json.hpp>

namespace hone {

using Json = nlohmann::json;

std::string encode(const RunnerRequest& request) {
  // A path need not be UTF-8, so it goes as bytes.
  const std::vector<uint8_t> library(request.library.begin(), request.library.end());
  return Json{request.step,          request.slot,
              request.text,          library,
              request.max_error,     request.seconds,
              request.cache,         request.device.backend,
              request.device.number, request.device.processors,
              request.quick,         request.definition}
      .dump();
}

RunnerRequest decode_request(const std::string& line) {
  const Json json = Json::parse(line);
  const std::vector<uint8_t> library = json.at(3);
  return {json.at(0),  json.at(1), json.at(2), {library.begin(), library.end()},
          json.at(4),  json.at(5), json.at(6), {json.at(7), json.at(8), json.at(9)},
          json.at(10), json.at(11)};
}

std::string encode(const RunnerReply& reply) {
  const Outcome& outcome = reply.outcome;
  return Json{outcome.status, outcome.reason, outcome.error.value_or(-1), reply.samples.times_us,
              reply.samples.disturbed}
      .dump();
}

RunnerReply decode_reply(const std::string& line) {
  const Json json = Json::parse(line);
  RunnerReply reply{{json.at(0), json.at(1)}, {json.at(3), json.at(4)}};
  if (json.at(2) >= 0) reply.outcome.error = json.at(2).get<double>();
  return reply;
}

void LineSocket::write(const std::string& line) const {
  const std::string whole = line + "\n";
  for (size_t done = 0; done < whole.size();) {
    const ssize_t sent = send(socket_, whole.data() + done, whole.size() - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) done += sent;
  }
}

LineSocket::Read LineSocket::read(std::string& line, double seconds) {
  std::array<char, 16384> chunk;
  for (size_t seen = 0; pending_.find('\n', seen) == std::string::npos;) {
    seen = pending_.size();
    pollfd ready = {socket_, POLLIN, 0};
    if (poll(&ready, 1, static_cast<int>(seconds * 1000)) <= 0) return Read::nothing_yet;
    const ssize_t count = recv(socket_, chunk.data(), chunk.size(), 0);
    if (count <= 0) return Read::closed;
    pending_.append(chunk.data(), count);
  }
  line = pending_.substr(0, pending_.find('\n'));
  pending_.erase(0, line.size() + 1);
  return Read::line;
}

}  // namespace hone
