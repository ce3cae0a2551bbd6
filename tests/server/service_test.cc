// The hone.v1 services as a generated client sees them.
#include "base/clock.h"
#include "hone/v1/admin.grpc.pb.h"
#include "hone/v1/tuner.grpc.pb.h"
#include "hone/v1/worker.grpc.pb.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "server/server.h"
#include "tests/support/support.h"
#include "tests/support/toy_family.h"

namespace hone::test {
namespace {

v1::Workload typed_conv() {
  v1::Workload message;
  v1::Conv& conv = *message.mutable_conv();
  conv.set_c(4);
  conv.set_k(8);
  conv.set_pad_same(true);
  conv.set_layout(v1::LAYOUT_NCHW);
  conv.add_axes()->set_size(10);
  conv.mutable_axes(0)->set_filter(4);
  message.mutable_epilogue()->set_activation(v1::ACTIVATION_RELU6);
  return message;
}

TEST(Messages, ATypedWorkloadMeansTheSameAsItsText) {
  EXPECT_EQ(to_text(rpc::read(typed_conv())),
            "conv c=4 k=8 in=10 filter=4 pad=1:2 layout=nchw epilogue=relu6");
  for (const char* text : {"deconv n=2 c=4 k=6 in=3x4 filter=2x3 stride=2 dilation=1x2 pad=0:1x1:0 "
                           "output_pad=1 groups=2",
                           "gemm m=1 n=2 k=3 batch=4 a=km b=nk weights=dynamic epilogue=bias+add",
                           "gemm m=1 n=2 k=3 dtype=u8s8 out=s8 quant=channel",
                           "gemm m=1 n=2 k=3 dtype=b1 bits=mixed"}) {
    v1::Workload message = rpc::to_message(parse_workload(text));
    message.clear_text();
    EXPECT_EQ(to_text(rpc::read(message)), text);
  }
}

TEST(Messages, ATypedWorkloadIsValidatedLikeText) {
  const auto fault = [](const std::function<void(v1::Workload&)>& change) {
    v1::Workload message = typed_conv();
    change(message);
    return error_of([&] { rpc::read(message); });
  };
  EXPECT_THAT(fault([](auto& message) { message.mutable_conv()->set_groups(3); }),
              HasSubstr("groups=3"));
  EXPECT_THAT(fault([](auto& message) { message.mutable_conv()->clear_axes(); }),
              HasSubstr("one to three"));
  EXPECT_THAT(fault([](auto& message) { message.set_dtype(v1::DataType(99)); }),
              HasSubstr("unknown value 99"));
  EXPECT_THAT(fault([](auto& message) { message.set_text("gemm m=1 n=1 k=1"); }),
              HasSubstr("typed fields say"));
}

template <NamedEnum E>
void expect_same_names(const google::protobuf::EnumDescriptor* descriptor, int skipped = 0,
                       int unlisted = 0) {
  ASSERT_EQ(descriptor->value_count(), names_of(E{}).size() + skipped - unlisted)
      << descriptor->name();
  for (int number = skipped; number < descriptor->value_count(); ++number) {
    EXPECT_THAT(to_lower(descriptor->FindValueByNumber(number)->name()),
                testing::EndsWith("_" + name(rpc::read_enum<E>("", number, skipped))));
  }
}

TEST(Messages, EnumsLineUpWithOurs) {
  expect_same_names<Layout>(v1::Layout_descriptor());
  expect_same_names<Weights>(v1::Weights_descriptor());
  ASSERT_EQ(v1::DataType_ARRAYSIZE, kDataTypes.size());
  for (int number = 0; number < v1::DataType_ARRAYSIZE; ++number)
    EXPECT_EQ(to_lower(v1::DataType_Name(number)), "data_type_" + name(kDataTypes[number]));
  expect_same_names<Element>(v1::Element_descriptor(), 1, 3);  // No product gives b1, s64 or bool.
  expect_same_names<Quant>(v1::Quant_descriptor());
  expect_same_names<Bits>(v1::Bits_descriptor());
  expect_same_names<Activation>(v1::Activation_descriptor());
  expect_same_names<BackendId>(v1::Backend_descriptor());
  expect_same_names<Cache>(v1::Cache_descriptor());
  expect_same_names<Phase>(v1::Phase_descriptor());
  expect_same_names<Status>(v1::Status_descriptor(), 1);
  expect_same_names<Strategy>(v1::Strategy_descriptor());
  expect_same_names<JobState>(v1::JobState_descriptor(), 1);
  expect_same_names<TokenRole>(v1::Role_descriptor(), 1);
  expect_same_names<Match>(v1::Match_descriptor(), 1);
}

class ServiceTest : public testing::Test {
 protected:
  static auto context() { return rpc::context_with_deadline(60); }

  SyncReply sync(uint64_t lease, std::vector<Report> reports) {
    const SyncRequest request{
        {"id", "toy", {made_up_target()}, "cc", {kProgramVersion}}, lease, std::move(reports)};
    v1::SyncResponse response;
    rpc::check(dispatcher_->Sync(context().get(), rpc::to_message(request), &response), "");
    return rpc::read(response);
  }

  // Tunes the typed workload, acting as the worker too.
  v1::Job tune(int trials = 5, const std::function<void()>& during_finals = {}) {
    sync(1, {});
    v1::SubmitJobRequest request;
    *request.add_workloads()->mutable_workload() = typed_conv();
    request.mutable_settings()->set_trials(trials);
    v1::Job job;
    rpc::check(tuner_->SubmitJob(context().get(), request, &job), "");
    for (bool ended = false; !ended;) {
      const Lease lease = sync(0, {}).lease.value();
      if (during_finals && lease.phase == Phase::final) during_finals();
      std::vector<Report> reports;
      reports.reserve(lease.entries.size());
      for (const LeaseEntry& entry : lease.entries)
        reports.push_back({reports.size(), ToyFamily::outcome(entry.program)});
      sync(lease.id, reports);
      ended = lease.phase == Phase::final;
    }
    v1::WatchJobRequest watch;
    watch.set_job(job.id());
    const auto watching = context();
    const auto stream = tuner_->WatchJob(watching.get(), watch);
    while (stream->Read(&job)) {
    }
    rpc::check(stream->Finish(), "");
    return job;
  }

  ScratchFolder folder_;
  ToyFamily family_;
  Families families_ = {&family_};
  Server server_{
      {.database = folder_.path() / "test.db", .coordinator = {&families_, steady_seconds}}};
  std::unique_ptr<v1::Tuner::Stub> tuner_ =
      v1::Tuner::NewStub(rpc::open_channel({server_.local_address()}));
  std::unique_ptr<v1::Dispatcher::Stub> dispatcher_ =
      v1::Dispatcher::NewStub(rpc::open_channel({server_.local_address()}));
};

TEST_F(ServiceTest, ABatchAnswersEachRequestInItsPlace) {
  const v1::Job job = tune();
  ASSERT_EQ(job.state(), v1::JOB_STATE_DONE);
  v1::BatchGetBestRequest batch;
  *batch.add_requests()->mutable_workload() = typed_conv();
  batch.add_requests()->mutable_workload()->set_text("gemm m=0 n=1 k=1");
  batch.add_requests()->mutable_workload()->set_text("gemm m=1 n=1 k=1");
  v1::BatchGetBestResponse response;
  ASSERT_TRUE(tuner_->BatchGetBest(context().get(), batch, &response).ok());
  ASSERT_EQ(response.results_size(), 3);
  EXPECT_EQ(response.results(0).best().match(), v1::MATCH_EXACT);
  EXPECT_EQ(response.results(0).best().time_us(), job.items(0).best().time_us());
  EXPECT_THAT(response.results(1).error(), HasSubstr("m=0"));
  EXPECT_EQ(response.results(2).best().match(), v1::MATCH_DEFAULT);
}

TEST_F(ServiceTest, ALeaseLeavesOutTheSourcesThatItsWorkerHolds) {
  v1::SyncRequest request =
      rpc::to_message(SyncRequest{{"id", "toy", {made_up_target()}, "cc", {kProgramVersion}}});
  sync(1, {});
  v1::SubmitJobRequest submission;
  *submission.add_workloads()->mutable_workload() = typed_conv();
  v1::Job job;
  rpc::check(tuner_->SubmitJob(context().get(), submission, &job), "");
  // Each request gives back the lease before it, and so gets the same Programs again.
  rpc::HeldSources held;
  const auto ask = [&] {
    held.name_in(request);
    v1::SyncResponse response;
    rpc::check(dispatcher_->Sync(context().get(), request, &response), "");
    return response;
  };
  const v1::SyncResponse first = ask();
  ASSERT_GT(first.lease().sources_size(), 0);
  held.keep(first.lease());
  const v1::SyncResponse second = ask();
  EXPECT_EQ(second.lease().sources_size(), 0);
  EXPECT_EQ(rpc::read(second, held).lease->entries.at(0).program,
            rpc::read(first).lease->entries.at(0).program);
  EXPECT_THROW(rpc::read(second), Error);

  v1::Lease large;
  (*large.mutable_sources())["large"] = std::string(9 << 20, 'x');
  held.keep(large);
  EXPECT_EQ(ask().lease().sources_size(), first.lease().sources_size());
}

TEST_F(ServiceTest, AMergeOfWhatIsNoWholeDatabaseIsRefused) {
  v1::Admin::Stub admin(rpc::open_channel({server_.local_address()}));
  for (const auto& [bytes, words] :
       std::map<std::string, std::string>{{"", "it is empty"},
                                          {"SQLite format 3", "cut short"},
                                          {std::string(500, 'x'), "not a database"}}) {
    v1::MergeResponse reply;
    const auto merging = context();
    const auto stream = admin.Merge(merging.get(), &reply);
    v1::MergeRequest piece;
    piece.set_data(bytes);
    stream->Write(piece);
    stream->WritesDone();
    const grpc::Status status = stream->Finish();
    EXPECT_EQ(status.error_code(), grpc::StatusCode::INVALID_ARGUMENT);
    EXPECT_THAT(status.error_message(), HasSubstr(words));
  }
}

TEST_F(ServiceTest, AFinalistThatIsMergedDuringFinalsOutlastsThem) {
  const Problem problem{rpc::read(typed_conv()), made_up_target()};
  const auto finalists = [&] {
    return Store::open_for_reading(folder_.path() / "test.db").finals.finalists(problem);
  };
  tune(1);
  Finalist foreign = finalists().at(0);
  foreign.program.code.constants["FROM_ELSEWHERE"] = int64_t{1};
  Store site = Store::open_for_writing(folder_.path() / "site.db");
  site.finals.add(problem, {}, {foreign});
  site.settle();
  tune(2, [&] {
    v1::Admin::Stub admin(rpc::open_channel({server_.local_address()}));
    v1::MergeResponse reply;
    const auto merging = context();
    const auto stream = admin.Merge(merging.get(), &reply);
    v1::MergeRequest piece;
    piece.set_trust_code(true);
    piece.set_data(read_file(folder_.path() / "site.db", SIZE_MAX));
    stream->Write(piece);
    stream->WritesDone();
    rpc::check(stream->Finish(), "");
  });
  EXPECT_EQ(finalists().back().program, foreign.program);
}

TEST_F(ServiceTest, ARememberedBestGivesWayToNewFinalsAndToAStrike) {
  const auto best = [&] {
    v1::GetBestRequest request;
    *request.mutable_workload() = typed_conv();
    v1::Best answer;
    rpc::check(tuner_->GetBest(context().get(), request, &answer), "");
    return answer;
  };
  const double first = tune(1).items(0).best().time_us();
  EXPECT_EQ(best().time_us(), first);
  EXPECT_EQ(best().time_us(), first);
  tune(99);
  EXPECT_EQ(best().time_us(), 100);
  v1::StrikeRequest strike;
  strike.set_worker("toy");
  v1::StrikeResponse struck;
  ASSERT_TRUE(v1::Admin::Stub(rpc::open_channel({server_.local_address()}))
                  .Strike(context().get(), strike, &struck)
                  .ok());
  EXPECT_EQ(best().match(), v1::MATCH_DEFAULT);
}

TEST_F(ServiceTest, PagesListEveryTrialOnce) {
  tune();
  v1::ListTrialsRequest request;
  request.set_page_size(2);
  int64_t last = 0;
  do {
    v1::ListTrialsResponse page;
    ASSERT_TRUE(tuner_->ListTrials(context().get(), request, &page).ok());
    EXPECT_LE(page.trials_size(), 2);
    for (const v1::Trial& trial : page.trials()) EXPECT_EQ(trial.id(), ++last);
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  EXPECT_EQ(last, Store::open_for_reading(folder_.path() / "test.db").trials.list({}).size());
  EXPECT_GT(last, 5);
}

TEST_F(ServiceTest, FaultsGetStandardCodes) {
  v1::Job job;
  v1::CancelJobRequest cancel;
  cancel.set_job(42);
  EXPECT_EQ(tuner_->CancelJob(context().get(), cancel, &job).error_code(),
            grpc::StatusCode::NOT_FOUND);
  v1::SubmitJobRequest submit;
  submit.add_workloads()->mutable_workload()->set_text("gemm m=1");
  EXPECT_EQ(tuner_->SubmitJob(context().get(), submit, &job).error_code(),
            grpc::StatusCode::INVALID_ARGUMENT);
  EXPECT_THAT(error_of([&] { sync(1, {{0, Outcome{}}}); }), HasSubstr("needs a time and an error"));
}

}  // namespace
}  // namespace hone::test
