// Tokens and certificates, on a real server over loopback.
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>
#include <httplib.h>

#include <future>

#include "base/clock.h"
#include "hone/v1/admin.grpc.pb.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "hone/v1/worker.grpc.pb.h"
#include "schema/ops/gemm.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "schema/rpc/secrets.h"
#include "server/server.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using grpc::StatusCode;

class Access : public testing::Test {
 protected:
  Access() { start(); }
  void start(KeyOptions keys = {}) {
    server_.reset();
    server_.emplace(ServerOptions{.database = folder_.path() / "test.db",
                                  .listen = "127.0.0.1:0",
                                  .http = "127.0.0.1:0",
                                  .keys = std::move(keys),
                                  .rate = 1'000'000,
                                  .coordinator = {.clock = steady_seconds}});
  }
  static auto context() { return rpc::context_with_deadline(60); }
  Path key_file(const std::string& file) const { return server_->keys_folder() / file; }
  Endpoint as(const std::string& role) const {
    return parse_endpoint("@" + key_file(role + ".join").string(), false);
  }

  std::string make_token(const std::string& name, v1::Role role) const {
    v1::CreateTokenRequest request;
    request.set_name(name);
    request.set_role(role);
    v1::CreateTokenResponse made;
    rpc::check(v1::Admin::Stub(rpc::open_channel(as("admin")))
                   .CreateToken(context().get(), request, &made),
               "");
    return made.token();
  }
  void revoke(const std::string& name) const {
    v1::RevokeTokenRequest request;
    request.set_name(name);
    v1::RevokeTokenResponse response;
    rpc::check(v1::Admin::Stub(rpc::open_channel(as("admin")))
                   .RevokeToken(context().get(), request, &response),
               "");
  }
  std::shared_ptr<grpc::Channel> channel_of(const std::string& token) const {
    return rpc::open_channel({server_->address(), token, as("read").fingerprint});
  }

  // Calls any method, as a client that knows only the certificate.
  StatusCode call(const std::string& method, const std::string& token,
                  const std::string& message = "") const {
    grpc::GenericStub stub(grpc::CreateChannel(
        server_->address(), grpc::SslCredentials({.pem_root_certs = read_file(
                                                      key_file("certificate.pem"), SIZE_MAX)})));
    const auto calling = context();
    if (!token.empty()) calling->AddMetadata("authorization", "Bearer " + token);
    const grpc::Slice bytes(message);
    const grpc::ByteBuffer request(&bytes, 1);
    grpc::ByteBuffer response;
    std::promise<StatusCode> code;
    stub.UnaryCall(calling.get(), method, {}, &request, &response,
                   [&](const grpc::Status& status) { code.set_value(status.error_code()); });
    return code.get_future().get();
  }

  int get(const std::string& path, const httplib::Headers& headers) const {
    httplib::Client client(server_->dashboard_url().substr(0, server_->dashboard_url().size() - 1));
    client.set_ca_cert_path(key_file("certificate.pem"));
    const httplib::Result result = client.Get(path, headers);
    return result ? result->status : 0;
  }

  ScratchFolder folder_;
  std::optional<Server> server_;
};

// From the protos, so that a new call cannot be forgotten.
std::map<std::string, std::set<std::string>> roles_by_method() {
  std::map<std::string, std::set<std::string>> roles;
  for (const auto* message :
       {v1::Job::descriptor(), v1::Lease::descriptor(), v1::PruneRequest::descriptor()}) {
    const google::protobuf::ServiceDescriptor& service = *message->file()->service(0);
    for (int i = 0; i < service.method_count(); ++i) {
      const std::string method(service.method(i)->name());
      auto& allowed = roles["/" + std::string(service.full_name()) + "/" + method];
      allowed = {service.name() == "Dispatcher" ? "worker" : "admin"};
      if (service.name() == "Tuner") allowed.insert("submit");
      if (service.name() == "Tuner" && method != "SubmitJob" && method != "CancelJob" &&
          method != "SavePlan" && method != "RunPlan")
        allowed.insert("read");
    }
  }
  return roles;
}

TEST_F(Access, EveryCallRefusesAMissingWrongRevokedOrWrongRoleToken) {
  std::map<std::string, std::set<std::string>> methods = roles_by_method();
  ASSERT_GE(methods.size(), 17);
  methods["/grpc.health.v1.Health/Check"] = {"read", "submit", "worker", "admin"};
  methods["/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"] = {"read", "submit",
                                                                               "worker", "admin"};
  methods["/hone.internal.Local/Hold"] = {};
  const std::vector<std::string> bad = {"", rpc::random_secret(),
                                        make_token("gone", v1::ROLE_ADMIN),
                                        make_token("gone-too", v1::ROLE_WORKER)};
  revoke("gone");
  revoke("gone-too");
  for (const auto& [method, allowed] : methods) {
    SCOPED_TRACE(method);
    for (const std::string& token : bad)
      EXPECT_EQ(call(method, token), StatusCode::UNAUTHENTICATED);
    for (const std::string role : {"read", "submit", "worker", "admin"}) {
      const StatusCode code = call(method, as(role).token);
      EXPECT_EQ(code == StatusCode::PERMISSION_DENIED, !allowed.contains(role))
          << role << " got " << code;
      EXPECT_THAT(
          code, testing::Not(testing::AnyOf(StatusCode::UNAUTHENTICATED, StatusCode::UNAVAILABLE)))
          << role;
    }
  }
}

TEST_F(Access, EveryPageDoesToo) {
  const std::string revoked = make_token("gone", v1::ROLE_READ);
  revoke("gone");
  for (const auto& [path, status] :
       std::map<std::string, int>{{"/", 200},
                                  {"/bests?q=x", 200},
                                  {"/workload?text=gemm%20m%3D1%20n%3D1%20k%3D1", 200},
                                  {"/metrics", 200},
                                  {"/workload?text=x", 400},
                                  {"/job?id=1", 404},
                                  {"/../key.pem", 404}}) {
    SCOPED_TRACE(path);
    const auto with = [&, page = path](const std::string& token) {
      return get(page, {{"Authorization", "Bearer " + token}});
    };
    EXPECT_EQ(get(path, {}), 401);
    EXPECT_EQ(with(rpc::random_secret()), 401);
    EXPECT_EQ(with(revoked), 401);
    EXPECT_EQ(with(as("worker").token), 403);
    EXPECT_EQ(with(as("read").token), status);
    EXPECT_EQ(
        get(path, {httplib::make_basic_authentication_header("any", join_string(as("read")))}),
        status);
  }
}

TEST_F(Access, AnInsecureDashboardAnswersOnlyToLoopbackNames) {
  server_.reset();
  server_.emplace(ServerOptions{.database = folder_.path() / "test.db",
                                .http = "127.0.0.1:0",
                                .insecure = true,
                                .coordinator = {.clock = steady_seconds}});
  EXPECT_EQ(get("/", {}), 200);
  EXPECT_EQ(get("/", {{"Host", "rebound.example:80"}}), 403);
}

TEST_F(Access, OnlyAJobsOwnerCancelsItAndRevokingEndsAWatch) {
  v1::Tuner::Stub owner(channel_of(make_token("ann", v1::ROLE_SUBMIT)));
  v1::Job job;
  ASSERT_TRUE(
      owner.SubmitJob(context().get(), rpc::to_message(JobRequest{{{{Gemm{}}}}}), &job).ok());
  v1::WatchJobRequest watch;
  watch.set_job(job.id());
  const auto watching = context();
  const auto stream = owner.WatchJob(watching.get(), watch);
  ASSERT_TRUE(stream->Read(&job));
  revoke("ann");
  while (stream->Read(&job)) {
  }
  EXPECT_EQ(stream->Finish().error_code(), StatusCode::UNAUTHENTICATED);

  v1::CancelJobRequest cancel;
  cancel.set_job(job.id());
  watch.set_cancel_on_disconnect(true);
  EXPECT_EQ(call("/hone.v1.Tuner/WatchJob", as("submit").token, watch.SerializeAsString()),
            StatusCode::PERMISSION_DENIED);
  EXPECT_EQ(call("/hone.v1.Tuner/CancelJob", as("submit").token, cancel.SerializeAsString()),
            StatusCode::PERMISSION_DENIED);
  EXPECT_EQ(call("/hone.v1.Tuner/CancelJob", as("admin").token, cancel.SerializeAsString()),
            StatusCode::OK);
}

TEST_F(Access, AnotherTokenCannotSpeakForAWorker) {
  const auto sync = [&](const std::string& token, uint64_t lease) {
    SyncRequest request{{"id", "name", {made_up_target()}, "cc", {kProgramVersion}}, lease};
    if (lease != 0) request.reports = {{0, {.time_us = 1, .error = 0}}};
    v1::SyncResponse response;
    rpc::check(v1::Dispatcher::Stub(channel_of(token))
                   .Sync(context().get(), rpc::to_message(request), &response),
               "");
    return response;
  };
  ASSERT_EQ(call("/hone.v1.Tuner/SubmitJob", as("submit").token,
                 rpc::to_message(JobRequest{{{{Gemm{}}}}}).SerializeAsString()),
            StatusCode::OK);
  const uint64_t lease = sync(as("worker").token, 0).lease().id();
  EXPECT_EQ(sync(make_token("other", v1::ROLE_WORKER), lease).stored_size(), 0);
  EXPECT_EQ(sync(as("worker").token, lease).stored_size(), 1);
}

TEST_F(Access, ANewHostNameKeepsJoinStringsValidAndNoFileHoldsATokenInTheOpen) {
  const Endpoint before = as("worker");
  start({.hosts = {"Tuner.example", "192.0.2.7"}});
  const std::string certificate = read_file(key_file("certificate.pem"), SIZE_MAX);
  EXPECT_TRUE(rpc::is_for_host(certificate, "192.0.2.7"));
  EXPECT_THAT(as("worker").address, testing::StartsWith("tuner.example:"));
  EXPECT_EQ(std::pair(as("worker").token, as("worker").fingerprint),
            std::pair(before.token, before.fingerprint));
  for (const Path& file : entries_of(server_->keys_folder()))
    EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms(0600)) << file;
  server_.reset();
  EXPECT_EQ(read_file(folder_.path() / "test.db", SIZE_MAX).find(before.token), std::string::npos);
}

TEST_F(Access, TheUsersOwnCertificateAndTokenAreTakenOrRefusedByName) {
  const std::string key = rpc::make_key();
  const std::string certificate = rpc::make_certificate(key, {"127.0.0.1"});
  const std::string token = "a-token-of-the-users-own";
  KeyOptions own{{},
                 folder_.path() / "own.pem",
                 folder_.path() / "own.key",
                 {{TokenRole::read, folder_.path() / "token"}}};
  write_file(own.certificate, certificate);
  write_file(own.key, key);
  write_file(own.tokens[TokenRole::read], token + "\n");
  start(own);
  v1::ListJobsResponse jobs;
  v1::Tuner::Stub stub(
      rpc::open_channel({server_->address(), token, rpc::fingerprint_of(certificate)}));
  EXPECT_TRUE(stub.ListJobs(context().get(), {}, &jobs).ok());

  write_file(own.tokens[TokenRole::read], "short");
  EXPECT_THAT(error_of([&] { start(own); }), HasSubstr("token: a token must have 20"));
  write_file(own.key, rpc::make_key());
  EXPECT_THAT(error_of([&] { start(own); }), HasSubstr("the key is not that of the certificate"));
}

TEST_F(Access, WhatIsTooLargeIsRefused) {
  const std::string token = as("submit").token;
  EXPECT_EQ(call("/hone.v1.Tuner/GetBest", token, std::string(rpc::kMaxRequestBytes + 1, 'x')),
            StatusCode::RESOURCE_EXHAUSTED);
  JobRequest large{std::vector<CountedWorkload>(kMaxJobItems + 1, {{Gemm{}}})};
  EXPECT_EQ(call("/hone.v1.Tuner/SubmitJob", token, rpc::to_message(large).SerializeAsString()),
            StatusCode::INVALID_ARGUMENT);
}

TEST(Gate, HoldsEachTokenToItsOwnRate) {
  double now = 0;
  Gate gate(10, [&] { return now; });
  gate.set_tokens({{"a", TokenRole::read, 1, 0, rpc::secret_digest("A")},
                   {"b", TokenRole::read, 1, 0, rpc::secret_digest("B")}});
  gate.admit("A", TokenRole::read, 30);
  EXPECT_THAT(error_of([&] { gate.admit("A", TokenRole::read, 1); }, ErrorKind::exhausted),
              HasSubstr("try again in 2.1 s"));
  EXPECT_EQ(gate.admit("B", TokenRole::read, 1).token, "b");
  now = 1000;
  for (int i = 0; i < 10; ++i) gate.admit("A", TokenRole::read, 1);
  error_of([&] { gate.admit("A", TokenRole::read, 1); }, ErrorKind::exhausted);
}

}  // namespace
}  // namespace hone::test
