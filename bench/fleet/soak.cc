// hone-soak: kills a server and its workers and cuts their links at random, and then holds the
// database against what was acknowledged. docs/server.md has the method.
#include <csignal>
#include <random>
#include <set>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/signals.h"
#include "bench/fleet/made_up_worker.h"
#include "bench/fleet/relay.h"
#include "bench/fleet/site.h"
#include "kernels/cpu/host.h"
#include "schema/rpc/channel.h"
#include "schema/workload_text.h"
#include "store/maintenance.h"
#include "store/store.h"

namespace hone::bench {
namespace {

constexpr int kMadeUpWorkers = 6;
constexpr double kFinishSeconds = 600;

class Soak {
 public:
  explicit Soak(uint32_t seed) : random_(seed) {
    start_server();
    // Half of each kind are behind the link that gets cut.
    const Endpoint direct = site_.endpoint(TokenRole::worker);
    relay_.emplace(site_.port());
    endpoints_ = {direct,
                  {fmt::format("127.0.0.1:{}", relay_->port()), direct.token, direct.fingerprint}};
    for (size_t i = 0; i < endpoints_.size(); ++i) {
      made_up_[i].emplace(endpoints_[i], kMadeUpWorkers / 2, 0.01);
      start_worker(i);
    }
  }

  void run(int kills) {
    while (server_kills_ + worker_kills_ < kills) {
      throw_if_stopped();
      keep_busy();
      sleep_seconds(chance() * 3);
      if (chance() < 0.15) {
        relay_->cut(static_cast<Relay::Cut>(1 + cuts_++ % 3));
      } else if (chance() < 0.4) {
        start_worker(worker_kills_++ % real_.size());
      } else {
        kill_server();
      }
    }
    for (const double deadline = steady_seconds() + kFinishSeconds; !site_.running_jobs().empty();
         sleep_seconds(0.5)) {
      throw_if_stopped();
      if (steady_seconds() > deadline)
        fail("a job does not finish: {}", site_.running_jobs()[0].record.message);
    }
    for (std::optional<Process>& worker : real_) {
      worker->send(SIGTERM);
      if (!worker->wait(30).value_or(Exit{1}).ok()) fail("a worker did not last to the end");
    }
    for (std::optional<MadeUpFleet>& fleet : made_up_) fleet->stop();
    site_.stop();
    audit();
  }

 private:
  double chance() { return std::uniform_real_distribution()(random_); }
  void start_server() { site_.start({"--worker-timeout", "6s"}); }

  void kill_server() {
    site_.kill();
    ++server_kills_;
    sleep_seconds(chance() * chance());
    start_server();
    if (chance() > 0.1) return;
    sleep_seconds(chance() / 10);  // While it takes up its jobs.
    kill_server();
  }

  void start_worker(size_t i) {
    real_[i].reset();
    real_[i].emplace(Command{.arguments = {own_program("hone-worker"), "--target", "cpu"},
                             .environment = {{"HONE_SERVER", join_string(endpoints_[i])}}});
  }

  void keep_busy() {
    std::array<int, 2> running{};
    for (const JobStatus& job : site_.running_jobs())
      ++running[jobs_.at(job.record.id).targets[0].target == made_up_target().name() ? 0 : 1];
    const auto submit = [&](const Target& target, int workloads, int64_t trials) {
      const JobRequest request{
          distinct_workloads(workloads_, workloads), {{target.name()}}, {.trials = trials}};
      workloads_ += workloads;
      jobs_[site_.submit(request)] = request;
    };
    for (int more = running[0]; more < 3; ++more) submit(made_up_target(), 4, 60);
    if (running[1] == 0) submit(cpu::host_targets()[0], 1, 8);
  }

  void audit_jobs(const Store& store) const {
    const std::vector<JobRecord> jobs = store.jobs.list(0, INT64_MAX);
    if (jobs.size() != jobs_.size())
      fail("{} jobs were submitted, and {} stored", jobs_.size(), jobs.size());
    for (const JobRecord& job : jobs) {
      if (job.state != JobState::done) fail("job {} {}: {}", job.id, name(job.state), job.message);
      for (const JobItem& item : job.items) {
        if (item.trials != job.settings.trials)
          fail("job {} has {} trials in place of {}", job.id, item.trials, job.settings.trials);
        if (store.finals.finalists({item.workload, item.target}).empty())
          fail("job {} lacks a best", job.id);
      }
    }
  }

  void audit() const {
    const Store store = Store::open_for_reading(site_.database());
    Tally read;
    if (const auto faults = faults_of(store, read); !faults.empty())
      fail("the database is damaged: {}", faults[0]);
    audit_jobs(store);
    std::set<int64_t> serials;
    std::set<std::pair<int64_t, std::string>> searched;
    int64_t real = 0;
    store.trials.for_each({}, [&](const Trial& trial) {
      if (trial.phase == Phase::search && !searched.emplace(trial.job, trial.program_id).second)
        fail("job {} has two trials of {}", trial.job, to_text(trial.candidate));
      const std::optional<double> serial = trial.outcome.conditions.frequency_mhz;
      if (!trial.provenance.worker.starts_with("made-up")) {
        ++real;
      } else if (serial && !serials.insert(std::llround(*serial)).second) {
        fail("the result {} is stored twice", *serial);
      }
    });
    size_t acknowledged = 0;
    for (const std::optional<MadeUpFleet>& fleet : made_up_) {
      for (const int64_t serial : fleet->acknowledged()) {
        if (!serials.contains(serial)) fail("the result {} was acknowledged, and is lost", serial);
        ++acknowledged;
      }
    }
    if (acknowledged == 0 || real == 0) fail("one kind of worker did nothing, so nothing is shown");
    fmt::print(
        "{} kills of the server, {} of workers, {} cut links: all {} jobs finished, with {} trials "
        "({} of real "
        "workers). None is doubled, none of {} acknowledged is lost, and the database is sound.\n",
        server_kills_, worker_kills_, cuts_, jobs_.size(), read.trials, real, acknowledged);
  }

  std::mt19937 random_;
  Site site_;
  std::optional<Relay> relay_;
  std::array<Endpoint, 2> endpoints_;
  std::array<std::optional<MadeUpFleet>, 2> made_up_;
  std::array<std::optional<Process>, 2> real_;
  std::map<int64_t, JobRequest> jobs_;
  int workloads_ = 0;
  int server_kills_ = 0;
  int worker_kills_ = 0;
  int cuts_ = 0;
};

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  using namespace hone;
  int kills = 100;
  uint32_t seed = std::random_device()();
  CLI::App app("Kills a server and its workers at random, and checks that nothing is lost.",
               "hone-soak");
  add_number_option(app, "--kills", kills, 1, 100'000, "How many (100)");
  add_number_option(app, "--seed", seed, 0, UINT32_MAX,
                    "For their order and moments (a random one)");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  fmt::print("seed {}\n", seed);
  catch_stop_signals();
  rpc::set_up_grpc();
  bench::Soak(seed).run(kills);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-soak", error);
}
