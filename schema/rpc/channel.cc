#include "schema/rpc/channel.h"

#include <grpc/support/log.h>
#include <grpcpp/create_channel.h>

#include <chrono>

#include "base/error.h"
#include "base/files.h"

namespace hone::rpc {

std::shared_ptr<grpc::Channel> open_channel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 200);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // The scheme keeps the DNS resolver out of it.
  const char* scheme = address.starts_with("unix:") ? ""
                       : address.starts_with('[')   ? "ipv6:"
                                                    : "ipv4:";
  return grpc::CreateCustomChannel(scheme + address, grpc::InsecureChannelCredentials(), arguments);
}

std::unique_ptr<grpc::ClientContext> context_with_deadline(double seconds) {
  auto context = std::make_unique<grpc::ClientContext>();
  context->set_deadline(std::chrono::system_clock::now() +
                        std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000)));
  return context;
}

void check(const grpc::Status& status, const std::string& address) {
  const std::string message = status.error_message();
  switch (status.error_code()) {
    case grpc::StatusCode::OK: return;
    case grpc::StatusCode::INVALID_ARGUMENT: reject("{}", message);
    case grpc::StatusCode::NOT_FOUND: fail(ErrorKind::not_found, "{}", message);
    case grpc::StatusCode::CANCELLED:
    case grpc::StatusCode::DEADLINE_EXCEEDED:
    case grpc::StatusCode::UNAVAILABLE:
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
      case ErrorKind::failed: break;
    }
    return {grpc::StatusCode::FAILED_PRECONDITION, error.what()};
  } catch (const std::exception& error) {
    return {grpc::StatusCode::INTERNAL, error.what()};
  }
}

void quiet_grpc() {
  if (!environment_variable("GRPC_VERBOSITY")) gpr_set_log_function([](gpr_log_func_args*) {});
}

}  // namespace hone::rpc
