#include "server/services/dashboard.h"

#include <httplib.h>
#include <openssl/evp.h>

#include "base/clock.h"
#include "kernels/lookup/named_kernels.h"
#include "report/pages.h"
#include "schema/address.h"
#include "schema/rpc/channel.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

using httplib::Request;
using httplib::Response;

constexpr const char* kPlainText = "text/plain; charset=utf-8";
constexpr int64_t kRecentJobs = 30;

int http_status(grpc::StatusCode code) {
  switch (code) {
    case grpc::StatusCode::INVALID_ARGUMENT: return 400;
    case grpc::StatusCode::UNAUTHENTICATED: return 401;
    case grpc::StatusCode::PERMISSION_DENIED: return 403;
    case grpc::StatusCode::NOT_FOUND: return 404;
    case grpc::StatusCode::RESOURCE_EXHAUSTED: return 429;
    case grpc::StatusCode::UNAVAILABLE: return 503;
    default: return 500;
  }
}

// Or a web page could reach an insecure server through a name of its own that leads to loopback.
void require_loopback_host(const Request& request) try {
  const std::string host = request.get_header_value("Host");
  checked_address(host.ends_with(']') || host.find(':') == std::string::npos ? host + ":80" : host,
                  true);
} catch (const Error&) {
  fail(ErrorKind::forbidden, "with --insecure, the address must be a loopback one");
}

std::string page(ServerState& server, const Request& request) {
  const std::shared_ptr<const Store> store = server.readers.store();
  const Families& families = server.readers.families();
  if (request.path == "/") {
    Overview overview{.recent = server.jobs(0, kRecentJobs)};
    {
      const SharedCoordinator::Access coordinator(server.shared);
      overview.workers = coordinator->workers();
      overview.running = coordinator->jobs().statuses();
    }
    return overview_page(*store, overview);
  }
  if (request.path == "/bests") return bests_page(*store, request.get_param_value("q"));
  if (request.path == "/workload") {
    const Workload asked = parse_workload(request.get_param_value("text"));
    return workload_page(*store, one_kernel_for(store->finals, asked), families);
  }
  if (request.path != "/job") fail(ErrorKind::not_found, "there is no such page");
  return job_page(*store, server.status(parse_integer(request.get_param_value("id")).value_or(0)),
                  families);
}

void answer(ServerState& server, const Request& request, Response& response) {
  const bool is_metrics = request.path == "/metrics";
  const double start = steady_seconds();
  const grpc::Status status = rpc::status_of([&] {
    if (server.insecure) {
      require_loopback_host(request);
    } else {
      server.gate.admit(token_in_header(request.get_header_value("Authorization")), TokenRole::read,
                        is_metrics ? kListCost : kPageCost);
    }
    if (request.method != "GET" && request.method != "HEAD") reject("the pages can only be read");
    if (is_metrics)
      return response.set_content(server.metrics.text(server.shared), "text/plain; version=0.0.4");
    response.set_content(page(server, request), "text/html; charset=utf-8");
  });
  server.metrics.note_call("page", status.error_code(), steady_seconds() - start);
  response.status = status.ok() ? 200 : http_status(status.error_code());
  if (!status.ok()) response.set_content(status.error_message() + "\n", kPlainText);
  if (response.status == 401)
    response.set_header("WWW-Authenticate", R"(Basic realm="Hone: any name, and a read token")");
}

}  // namespace

std::string token_in_header(const std::string& header) {
  constexpr std::string_view kBasic = "basic ";
  if (to_lower(header.substr(0, kBasic.size())) != kBasic) return std::string(bearer_token(header));
  const std::string_view coded = trim(std::string_view(header).substr(kBasic.size()));
  std::string pair(coded.size() + 1, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(pair.data()),
                      reinterpret_cast<const unsigned char*>(coded.data()),
                      static_cast<int>(coded.size())) < 0) {
    return "";
  }
  pair.resize(pair.find('\0'));
  std::string password(trim(std::string_view(pair).substr(pair.find(':') + 1)));
  constexpr std::string_view kScheme = "hone://";
  if (!password.starts_with(kScheme)) return password;
  return split(password.substr(kScheme.size()), '@')[0];
}

Dashboard::Dashboard(ServerState& server, const std::string& address)
    : http_(server.insecure
                ? std::make_unique<httplib::Server>()
                : std::make_unique<httplib::SSLServer>(server.keys.certificate_file().c_str(),
                                                       server.keys.key_file().c_str())) {
  // The library's own options would share the port with another program.
  http_->set_socket_options([](int socket) {
    const int yes = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
  });
  http_->set_keep_alive_max_count(1).set_keep_alive_timeout(2);
  http_->set_default_headers(
      {{"Content-Security-Policy", kContentPolicy + std::string("; frame-ancestors 'none'")},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  // Before any body is read.
  http_->set_pre_routing_handler([&server](const Request& request, Response& response) {
    answer(server, request, response);
    return httplib::Server::HandlerResponse::Handled;
  });
  const std::string host = address.substr(0, address.rfind(':'));
  const std::string bare = host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
  auto port = static_cast<int>(parse_integer(address.substr(host.size() + 1)).value_or(0));
  if (port == 0 ? (port = http_->bind_to_any_port(bare)) < 0 : !http_->bind_to_port(bare, port))
    fail("cannot listen on {}: it is in use, or not ours to bind", address);
  url_ = fmt::format("http{}://{}:{}/", server.insecure ? "" : "s", host, port);
  thread_ = std::thread([this] { http_->listen_after_bind(); });
  while (!http_->is_running()) sleep_seconds(0.001);  // Or stop() would do nothing.
}

Dashboard::~Dashboard() {
  http_->stop();
  thread_.join();
}

}  // namespace hone
