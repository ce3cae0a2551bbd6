#include <grpcpp/security/auth_metadata_processor.h>

#include "base/clock.h"
#include "schema/rpc/channel.h"
#include "server/services/services.h"

namespace hone {
namespace {

std::string_view token_in(const std::multimap<grpc::string_ref, grpc::string_ref>& metadata) {
  const auto header = metadata.find("authorization");
  return header == metadata.end() ? ""
                                  : bearer_token({header->second.data(), header->second.size()});
}

class Doorman final : public grpc::AuthMetadataProcessor {
 public:
  explicit Doorman(ServerState& server) : server_(server) {}

  bool IsBlocking() const override { return false; }
  grpc::Status Process(const InputMetadata& metadata, grpc::AuthContext*, OutputMetadata*,
                       OutputMetadata*) override {
    grpc::Status status = rpc::status_of([&] { server_.gate.recognise(token_in(metadata)); });
    if (!status.ok()) server_.metrics.note_call("any", status.error_code(), 0);
    return status;
  }

 private:
  ServerState& server_;
};

}  // namespace

std::shared_ptr<grpc::ServerCredentials> guarded_credentials(ServerState& server) {
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({read_file(server.keys.key_file(), SIZE_MAX),
                                        read_file(server.keys.certificate_file(), SIZE_MAX)});
  std::shared_ptr<grpc::ServerCredentials> credentials = grpc::SslServerCredentials(options);
  credentials->SetAuthMetadataProcessor(std::make_shared<Doorman>(server));
  return credentials;
}

bool is_local(const grpc::ServerContextBase& context) {
  return context.peer().starts_with("unix:");
}

Caller admit(ServerState& server, const grpc::ServerContextBase& context, TokenRole role,
             double cost) {
  if (server.insecure || is_local(context)) return {};
  return server.gate.admit(token_in(context.client_metadata()), role, cost);
}

grpc::Status serve(ServerState& server, const grpc::ServerContextBase& context, const Terms& terms,
                   const std::function<void(const Caller&)>& handle) {
  const double start = steady_seconds();
  grpc::Status status =
      rpc::status_of([&] { handle(admit(server, context, terms.role, terms.cost)); });
  server.metrics.note_call(terms.method, status.error_code(), steady_seconds() - start);
  return status;
}

}  // namespace hone
