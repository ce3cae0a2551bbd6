#include "schema/rpc/channel.h"

#include <absl/synchronization/mutex.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/version_info.h>

#include <chrono>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "schema/rpc/secrets.h"

namespace hone::rpc {

namespace {

namespace tls = grpc::experimental;

// gRPC reports a failed handshake as it does a server that is away, but with these words in it.
constexpr const char* kWrongCertificate = "has another certificate than the join string names";

class FingerprintVerifier final : public tls::ExternalCertificateVerifier {
 public:
  explicit FingerprintVerifier(std::string fingerprint) : fingerprint_(std::move(fingerprint)) {}

  bool Verify(tls::TlsCustomVerificationCheckRequest* request, std::function<void(grpc::Status)>,
              grpc::Status* verdict) override {
    *verdict = status_of([&] {
      const grpc::string_ref certificate = request->peer_cert();
      if (fingerprint_of({certificate.data(), certificate.size()}) != fingerprint_)
        fail("{}", kWrongCertificate);
    });
    return true;
  }
  void Cancel(tls::TlsCustomVerificationCheckRequest*) override {}

 private:
  std::string fingerprint_;
};

std::shared_ptr<grpc::ChannelCredentials> pinned_to(const std::string& fingerprint) {
  // gRPC insists on an authority even where it consults none, and a board may have none.
  static const std::string unused = make_certificate(make_key(), {"unused.invalid"});
  tls::TlsChannelCredentialsOptions options;
#if GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR >= 83
  const auto provider = std::make_shared<tls::InMemoryCertificateProvider>();
  if (const absl::Status status = provider->UpdateRoot(unused); !status.ok())
    fail("cannot set up TLS: {}", status.ToString());
  options.set_root_certificate_provider(provider);
#else
  options.set_certificate_provider(std::make_shared<tls::StaticDataCertificateProvider>(unused));
  options.watch_root_certs();
#endif
  options.set_verify_server_certs(false);
  options.set_check_call_host(false);
  options.set_certificate_verifier(
      tls::ExternalCertificateVerifier::Create<FingerprintVerifier>(fingerprint));
  return tls::TlsCredentials(options);
}

std::shared_ptr<grpc::ChannelCredentials> credentials_for(const Endpoint& server) {
  if (server.token.empty()) return grpc::InsecureChannelCredentials();
  return grpc::CompositeChannelCredentials(
      server.fingerprint.empty() ? grpc::SslCredentials({}) : pinned_to(server.fingerprint),
      grpc::AccessTokenCredentials(server.token));
}

std::chrono::system_clock::time_point in_seconds(double seconds) {
  return std::chrono::system_clock::now() +
         std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
}

const char* scheme_of(const std::string& address) {
  if (address.starts_with("unix:")) return "";
  if (address.starts_with('[')) return "ipv6:";
  return address.find_first_not_of("0123456789.:") == std::string::npos ? "ipv4:" : "dns:///";
}

}  // namespace

std::shared_ptr<grpc::Channel> open_channel(const Endpoint& server) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  // Well within the time that a restarted server keeps a worker's lease.
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 5000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveMs);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  arguments.SetMaxReceiveMessageSize(kMaxReplyBytes);
  return grpc::CreateCustomChannel(scheme_of(server.address) + server.address,
                                   credentials_for(server), arguments);
}

void await_connection(grpc::Channel& channel, double seconds) {
  channel.WaitForConnected(in_seconds(seconds));
}

std::unique_ptr<grpc::ClientContext> context_with_deadline(double seconds) {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(in_seconds(seconds));
  return context;
}

void check(const grpc::Status& status, const std::string& address) {
  const std::string message = status.error_message();
  switch (status.error_code()) {
    case grpc::StatusCode::OK: return;
    case grpc::StatusCode::INVALID_ARGUMENT: reject("{}", message);
    case grpc::StatusCode::NOT_FOUND: fail(ErrorKind::not_found, "{}", message);
    case grpc::StatusCode::UNAUTHENTICATED:
      fail(ErrorKind::unauthenticated, "the server at {} refused: {}", address, message);
    case grpc::StatusCode::PERMISSION_DENIED: fail(ErrorKind::forbidden, "{}", message);
    case grpc::StatusCode::RESOURCE_EXHAUSTED: fail(ErrorKind::exhausted, "{}", message);
    case grpc::StatusCode::UNKNOWN:  // gRPC gives this for some broken connections.
    case grpc::StatusCode::CANCELLED:
    case grpc::StatusCode::DEADLINE_EXCEEDED:
    case grpc::StatusCode::UNAVAILABLE:
      if (message.find(kWrongCertificate) != std::string::npos)
        fail(ErrorKind::unauthenticated, "the server at {} {}", address, kWrongCertificate);
      fail(ErrorKind::unavailable, "no answer from the server at {}: {}", address, message);
    default: fail("{}", message);
  }
}

grpc::Status status_of(const std::function<void()>& handle) {
  try {
    handle();
    return grpc::Status::OK;
  } catch (const Error& error) {
    switch (error.kind()) {
      case ErrorKind::bad_input: return {grpc::StatusCode::INVALID_ARGUMENT, error.what()};
      case ErrorKind::not_found: return {grpc::StatusCode::NOT_FOUND, error.what()};
      case ErrorKind::unavailable: return {grpc::StatusCode::UNAVAILABLE, error.what()};
      case ErrorKind::unauthenticated: return {grpc::StatusCode::UNAUTHENTICATED, error.what()};
      case ErrorKind::forbidden: return {grpc::StatusCode::PERMISSION_DENIED, error.what()};
      case ErrorKind::exhausted: return {grpc::StatusCode::RESOURCE_EXHAUSTED, error.what()};
      case ErrorKind::failed: break;
    }
    return {grpc::StatusCode::FAILED_PRECONDITION, error.what()};
  } catch (const std::exception& error) {
    return {grpc::StatusCode::INTERNAL, error.what()};
  }
}

void set_up_grpc() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  setenv("GRPC_VERBOSITY", "NONE", /*overwrite=*/0);
}

}  // namespace hone::rpc
