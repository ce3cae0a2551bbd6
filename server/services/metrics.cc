#include "server/services/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

namespace hone {
namespace {

using prometheus::Registry;

constexpr auto kCodes = words(
    "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
    "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
    "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED");

auto& counter(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

auto& gauge(Registry& registry, const char* name, const char* help) {
  return prometheus::BuildGauge().Name(name).Help(help).Register(registry);
}

void add_counts(const CoordinatorCounts& counts, Registry& registry) {
  auto& trials = counter(registry, "hone_trials_total", "Trials stored");
  for (const std::string_view status : names_of(Status()))
    trials.Add({{"status", std::string(status)}});
  for (const auto& [status, count] : counts.trials)
    trials.Add({{"status", name(status)}}).Increment(static_cast<double>(count));
  const auto add = [&](const char* name, const char* help, int64_t count) {
    counter(registry, name, help).Add({}).Increment(static_cast<double>(count));
  };
  add("hone_leases_total", "Leases given out", counts.leases);
  add("hone_leases_lost_total", "Leases that expired", counts.lost_leases);
  add("hone_jobs_ended_total", "Jobs that ended", counts.ended_jobs);
}

void add_workers(const std::vector<WorkerStatus>& workers, Registry& registry) {
  auto& states = gauge(registry, "hone_workers", "Attached workers");
  auto& heat = gauge(registry, "hone_worker_temperature_celsius", "At a worker's last trial");
  for (const char* state : {"busy", "idle", "failed"}) states.Add({{"state", state}});
  for (const auto& [info, job, conditions] : workers) {
    const char* sound = job != 0 ? "busy" : "idle";
    states.Add({{"state", info.fault.empty() ? sound : "failed"}}).Increment();
    if (conditions.temperature_c) heat.Add({{"worker", info.name}}).Set(*conditions.temperature_c);
  }
}

}  // namespace

struct Metrics::Calls {
  Registry registry;
  prometheus::Family<prometheus::Counter>& counts =
      counter(registry, "hone_calls_total", "Calls of gRPC and requests for pages");
  prometheus::Family<prometheus::Histogram>& seconds = prometheus::BuildHistogram()
                                                           .Name("hone_call_seconds")
                                                           .Help("How long they took")
                                                           .Register(registry);
  prometheus::Histogram::BucketBoundaries buckets = {0.001, 0.005, 0.02, 0.1, 0.5, 2, 10};
};

Metrics::Metrics() : calls_(std::make_unique<Calls>()) {}

Metrics::~Metrics() = default;

void Metrics::note_call(const char* method, int code, double seconds) {
  calls_->counts.Add({{"method", method}, {"code", std::string(kCodes.at(code))}}).Increment();
  calls_->seconds.Add({{"method", method}}, calls_->buckets).Observe(seconds);
}

std::string Metrics::text(SharedCoordinator& shared) const {
  Registry now;
  {
    const SharedCoordinator::Access coordinator(shared);
    add_counts(coordinator->counts(), now);
    add_workers(coordinator->workers(), now);
    gauge(now, "hone_jobs_running", "Jobs that have not ended")
        .Add({})
        .Set(static_cast<double>(coordinator->jobs().running_count()));
  }
  const std::vector<std::string> pages = split_words(read_file("/proc/self/statm", 4096));
  gauge(now, "process_resident_memory_bytes", "Resident memory")
      .Add({})
      .Set(static_cast<double>(parse_integer(pages.at(1)).value_or(0) * getpagesize()));
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(now.Collect()) + serializer.Serialize(calls_->registry.Collect());
}

}  // namespace hone
