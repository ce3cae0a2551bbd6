// hone-power-cuts: what a power cut would leave of a busy server's database. docs/server.md has the
// method.
#include <set>

#include "base/clock.h"
#include "base/command_line.h"
#include "base/signals.h"
#include "bench/fleet/made_up_worker.h"
#include "bench/fleet/site.h"
#include "bench/fleet/volatile_disk.h"
#include "schema/rpc/channel.h"
#include "schema/rpc/convert.h"
#include "server/server.h"
#include "store/maintenance.h"

namespace hone::bench {
namespace {

constexpr const char* kFile = "site.db";
constexpr int kWorkers = 4;
constexpr int kCutsOfOneServer = 100;
// A cut comes before one of so many writes, and of so many flushes and removals.
constexpr uint32_t kWritesBetweenCuts = 150;
constexpr uint32_t kFlushesBetweenCuts = 10;

// This is what a cut left, and what the server had said that it had stored.
struct Aftermath {
  VolatileDisk::Image files;
  std::set<int64_t> jobs;
  std::vector<int64_t> results;
};

void lay_down(const VolatileDisk::Image& files, const Path& folder) {
  for (const auto& [name, bytes] : files) write_file(folder / name, bytes);
}

void audit(const Aftermath& left) {
  const ScratchFolder folder;
  lay_down(left.files, folder.path());
  const Store store = Store::open_for_writing(folder.path() / kFile);
  Tally read;
  if (const auto faults = faults_of(store, read); !faults.empty())
    fail("the database is damaged: {}", faults[0]);
  std::set<int64_t> jobs = left.jobs;
  for (const JobRecord& job : store.jobs.list(0, INT64_MAX)) jobs.erase(job.id);
  if (!jobs.empty()) fail("job {} was acknowledged, and is lost", *jobs.begin());
  std::set<int64_t> serials;
  store.trials.for_each({}, [&](const Trial& trial) {
    const std::optional<double> serial = trial.outcome.conditions.frequency_mhz;
    if (serial && !serials.insert(std::llround(*serial)).second)
      fail("the result {} is stored twice", *serial);
  });
  for (const int64_t serial : left.results) {
    if (!serials.contains(serial)) fail("the result {} was acknowledged, and is lost", serial);
  }
}

class PowerCuts {
 public:
  PowerCuts(uint32_t seed, bool disk_lies) : random_(seed), disk_lies_(disk_lies) {}

  // Every other server starts from what a cut has left, and the rest from nothing.
  void run(int cuts) {
    for (int round = 0; cuts_ < cuts; ++round) {
      serve(round % 2 == 0 ? Aftermath{} : last_, std::min(cuts, cuts_ + kCutsOfOneServer));
      if (!fault_.empty()) fail("after cut {}, {}", cuts_, fault_);
    }
    if (results_ == 0) fail("no result was acknowledged, so nothing is shown");
    fmt::print(
        "{} cuts, while {} results were acknowledged. After each the database was sound, and none "
        "was lost or doubled.\n",
        cuts_, results_);
  }

 private:
  void serve(Aftermath start, int last_cut) {
    const ScratchFolder folder;
    lay_down(start.files, folder.path());
    told_ = std::move(start);
    VolatileDisk disk(
        folder.path(), [&](bool is_write) { maybe_cut(disk, is_write); }, disk_lies_);
    Server server({.database = folder.path() / kFile, .coordinator = {.clock = steady_seconds}});
    const Endpoint endpoint{server.local_address()};
    MadeUpFleet fleet(endpoint, kWorkers, 0);
    watch(&fleet);
    std::exception_ptr error;
    server.run([&] {
      try {
        throw_if_stopped();
        keep_busy(endpoint);
        if (const std::lock_guard lock(mutex_); fault_.empty() && cuts_ < last_cut) return true;
      } catch (...) {
        error = std::current_exception();
      }
      return false;
    });
    fleet.stop();
    watch(nullptr);
    if (error) std::rethrow_exception(error);
  }

  void watch(const MadeUpFleet* fleet) {
    const std::lock_guard lock(mutex_);
    if (fleet_ != nullptr) results_ += std::ssize(fleet_->acknowledged());
    told_ = told();
    fleet_ = fleet;
  }

  Aftermath told() const {
    Aftermath all{
        {}, told_.jobs, fleet_ != nullptr ? fleet_->acknowledged() : std::vector<int64_t>{}};
    all.results.insert(all.results.end(), told_.results.begin(), told_.results.end());
    return all;
  }

  void keep_busy(const Endpoint& server) {
    v1::Tuner::Stub stub(rpc::open_channel(server));
    v1::ListJobsResponse page;
    rpc::check(stub.ListJobs(rpc::context_with_deadline(60).get(), {}, &page), server.address);
    if (std::ranges::count(page.jobs(), v1::JOB_STATE_RUNNING, &v1::Job::state) >= 2) return;
    const JobRequest request{distinct_workloads(2 * page.jobs_size(), 2),
                             {{made_up_target().name()}},
                             {.strategy = Strategy::random, .trials = 40}};
    v1::Job job;
    rpc::check(stub.SubmitJob(rpc::context_with_deadline(60).get(), rpc::to_message(request), &job),
               server.address);
    const std::lock_guard lock(mutex_);
    told_.jobs.insert(job.id());
  }

  // The server goes on afterwards, so that one run shows many cuts.
  void maybe_cut(const VolatileDisk& disk, bool is_write) {
    const std::lock_guard lock(mutex_);
    if (!fault_.empty() || random_() % (is_write ? kWritesBetweenCuts : kFlushesBetweenCuts) != 0)
      return;
    Aftermath left = told();
    left.files = disk.after_cut(random_);
    ++cuts_;
    try {
      audit(left);
    } catch (const std::exception& error) {
      fault_ = error.what();
    }
    if (random_() % (kCutsOfOneServer / 4) == 0) last_ = std::move(left);
  }

  std::mutex mutex_;
  std::mt19937 random_;
  bool disk_lies_;
  const MadeUpFleet* fleet_ = nullptr;
  Aftermath told_;  // It lacks the results of `fleet_`.
  Aftermath last_;
  std::string fault_;
  int cuts_ = 0;
  int64_t results_ = 0;
};

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  using namespace hone;
  int cuts = 10'000;
  uint32_t seed = std::random_device()();
  bool disk_lies = false;
  CLI::App app("Checks what power cuts would leave of a busy server's database.",
               "hone-power-cuts");
  add_number_option(app, "--cuts", cuts, 1, 10'000'000, "At least so many (10000)");
  add_number_option(app, "--seed", seed, 0, UINT32_MAX,
                    "For their moments and their losses (a random one)");
  app.add_flag("--lying-disk", disk_lies, "Ignores all flushes, which must make the check fail");
  if (const std::optional<int> status = parse_command_line(app, argc, argv)) return *status;
  fmt::print("seed {}\n", seed);
  catch_stop_signals();
  rpc::set_up_grpc();
  bench::PowerCuts(seed, disk_lies).run(cuts);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-power-cuts", error);
}
