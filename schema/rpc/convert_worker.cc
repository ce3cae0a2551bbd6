#include <cmath>
#include <unordered_set>

#include "schema/rpc/convert.h"

namespace hone::rpc {
namespace {

constexpr int kLongestList = 64;
constexpr int kMostReports = 1000;

using BinaryMessages = google::protobuf::Map<std::string, v1::Binary>;

void add_binaries(const Binaries& binaries, BinaryMessages& messages) {
  for (const auto& [id, binary] : binaries) {
    v1::Binary& message = messages[id];
    message.set_toolchain(binary.toolchain);
    if (binary.bytes.empty()) {
      *message.mutable_failure() = to_message(binary.failure);
    } else {
      message.set_library(binary.bytes);
    }
  }
}

Binaries read_binaries(const BinaryMessages& messages) {
  Binaries binaries;
  for (const auto& [id, message] : messages) {
    Binary& binary = binaries[id] = {message.library(), printable(message.toolchain(), 256)};
    if (!binary.bytes.empty()) continue;
    binary.failure = read(message.failure());
    if (binary.failure.ok()) reject("a binary needs a library or a failure");
  }
  return binaries;
}

v1::Lease lease_message(const Lease& lease, const v1::SyncRequest& request) {
  v1::Lease message;
  const std::unordered_set<std::string_view> held(request.held_sources().begin(),
                                                  request.held_sources().end());
  for (const Program* program : lease.programs()) {
    for_each_text(*program, [&](const std::string& id, std::string_view text) {
      if (!held.contains(id) && !message.sources().contains(id))
        (*message.mutable_sources())[id] = text;
    });
  }
  message.set_id(lease.id);
  *message.mutable_target() = to_message(lease.target);
  message.set_cache(enum_message<v1::Cache>(lease.cache));
  message.set_phase(enum_message<v1::Phase>(lease.phase));
  for (const LeaseEntry& entry : lease.entries) {
    v1::Lease::Entry& added = *message.add_entries();
    added.set_program_json(outline_of(entry.program));
    added.set_max_error(entry.max_error);
  }
  if (lease.yardstick) message.set_yardstick_json(outline_of(*lease.yardstick));
  message.set_timing_seconds(lease.timing_seconds);
  message.set_timeout_seconds(lease.timeout_seconds);
  message.set_build_only(lease.build_only);
  message.set_too_slow(lease.too_slow);
  message.set_plan_run(lease.plan_run);
  message.set_data_bytes(lease.data_bytes);
  add_binaries(lease.binaries, *message.mutable_binaries());
  return message;
}

Lease read_lease(const v1::Lease& message, const HeldSources& held) {
  Lease lease{.id = message.id(),
              .target = read(message.target()),
              .cache = read_enum<Cache>("cache", message.cache()),
              .phase = read_enum<Phase>("phase", message.phase()),
              .timing_seconds = message.timing_seconds(),
              .timeout_seconds = message.timeout_seconds(),
              .build_only = message.build_only(),
              .binaries = read_binaries(message.binaries()),
              .too_slow = message.too_slow(),
              .plan_run = message.plan_run(),
              .data_bytes = message.data_bytes()};
  const auto text_of = [&](const std::string& key) {
    return message.sources().contains(key) ? message.sources().at(key) : held.text_of(key);
  };
  for (const v1::Lease::Entry& entry : message.entries()) {
    lease.entries.push_back({parse_outline(entry.program_json(), text_of), entry.max_error()});
  }
  if (!message.yardstick_json().empty())
    lease.yardstick = parse_outline(message.yardstick_json(), text_of);
  return lease;
}

}  // namespace

v1::Target to_message(const Target& target) {
  v1::Target message;
  message.set_name(target.name());
  message.set_backend(enum_message<v1::Backend>(target.backend));
  message.set_model(target.model);
  message.set_core(target.core);
  message.set_isa(target.isa);
  message.set_threads(target.threads);
  message.set_emulated(target.emulated);
  message.set_l2_bytes(target.l2_bytes);
  message.set_units(target.units);
  return message;
}

Target read(const v1::Target& message) {
  if (message.threads() < 1 || message.threads() > kMaxThreads) {
    reject("a target's threads must be between 1 and {}, not {}", kMaxThreads, message.threads());
  }
  return {read_enum<BackendId>("backend", message.backend()),
          printable(message.model(), 200),
          printable(message.core(), 200),
          printable(message.isa(), 200),
          message.threads(),
          message.emulated(),
          std::clamp<int64_t>(message.l2_bytes(), 16 << 10, 1 << 30),
          std::clamp(message.units(), 0, 1 << 16)};
}

v1::Conditions to_message(const Conditions& conditions) {
  v1::Conditions message;
  if (conditions.frequency_mhz) message.set_frequency_mhz(*conditions.frequency_mhz);
  if (conditions.temperature_c) message.set_temperature_c(*conditions.temperature_c);
  message.set_governor(conditions.governor);
  message.set_throttled(conditions.throttled);
  message.set_contended(conditions.contended);
  return message;
}

Conditions read(const v1::Conditions& message) {
  const auto figure = [](bool present, double value) {
    return present && std::isfinite(value) ? std::optional(value) : std::nullopt;
  };
  return {figure(message.has_frequency_mhz(), message.frequency_mhz()),
          figure(message.has_temperature_c(), message.temperature_c()),
          printable(message.governor()), message.throttled(), message.contended()};
}

v1::Outcome to_message(const Outcome& outcome) {
  v1::Outcome message;
  message.set_status(enum_message<v1::Status>(outcome.status, 1));
  message.set_reason(outcome.reason);
  message.set_time_us(outcome.time_us);
  message.set_spread(outcome.spread);
  if (outcome.error) message.set_error(*outcome.error);
  message.set_yardstick_us(outcome.yardstick_us);
  message.set_uncertainty(outcome.uncertainty);
  *message.mutable_conditions() = to_message(outcome.conditions);
  return message;
}

Outcome read(const v1::Outcome& message) {
  for (const double figure : {message.time_us(), message.spread(), message.error(),
                              message.yardstick_us(), message.uncertainty()}) {
    if (!std::isfinite(figure) || figure < 0) reject("an outcome has the figure {}", figure);
  }
  Outcome outcome{read_enum<Status>("status", message.status(), 1),
                  printable(message.reason(), 4096),
                  message.time_us(),
                  message.spread(),
                  message.has_error() ? std::optional(message.error()) : std::nullopt,
                  message.yardstick_us(),
                  read(message.conditions()),
                  message.uncertainty()};
  if (outcome.ok() && (outcome.time_us == 0 || !outcome.error)) {
    reject("an ok outcome needs a time and an error");
  }
  return outcome;
}

v1::Worker to_message(const WorkerInfo& worker) {
  v1::Worker message;
  message.set_id(worker.id);
  message.set_name(worker.name);
  add_all(worker.targets, message.mutable_targets());
  message.set_toolchain(worker.toolchain);
  for (const int version : worker.program_versions) message.add_program_versions(version);
  message.set_parallel_builds(worker.parallel_builds);
  message.set_fault(worker.fault);
  message.set_memory_bytes(worker.memory_bytes);
  message.set_architecture(enum_message<v1::Architecture>(worker.architecture));
  message.set_compiling(enum_message<v1::Compiling>(worker.compiling));
  for (const Architecture each : worker.builds_for)
    message.add_builds_for(enum_message<v1::Architecture>(each));
  message.set_allows_custom(worker.allows_custom);
  return message;
}

WorkerInfo read(const v1::Worker& message) {
  if (message.id().empty()) reject("a worker needs an id");
  if (std::max({message.targets_size(), message.program_versions_size(),
                message.builds_for_size()}) > kLongestList) {
    reject("a worker's lists may have {} entries", kLongestList);
  }
  WorkerInfo worker{printable(message.id(), 200),
                    printable(message.name(), 200),
                    read_all(message.targets()),
                    printable(message.toolchain(), 256),
                    {message.program_versions().begin(), message.program_versions().end()},
                    std::max(1, message.parallel_builds()),
                    printable(message.fault(), 4096),
                    std::max<int64_t>(0, message.memory_bytes()),
                    read_enum<Architecture>("architecture", message.architecture()),
                    read_enum<Compiling>("compiling", message.compiling())};
  for (const int each : message.builds_for())
    worker.builds_for.push_back(read_enum<Architecture>("builds_for", each));
  worker.allows_custom = message.allows_custom();
  return worker;
}

v1::SyncRequest to_message(const SyncRequest& request) {
  v1::SyncRequest message;
  *message.mutable_worker() = to_message(request.worker);
  message.set_lease(request.lease);
  for (const Report& report : request.reports) {
    v1::SyncRequest::Report& added = *message.add_reports();
    added.set_entry(report.entry);
    *added.mutable_outcome() = to_message(report.outcome);
  }
  message.set_leaving(request.leaving);
  message.set_waited_seconds(request.waited_seconds);
  message.set_waiting_for(request.waiting_for);
  if (request.piece_at) message.set_piece_at(*request.piece_at);
  message.set_result_piece(request.result_piece);
  add_binaries(request.binaries, *message.mutable_binaries());
  return message;
}

SyncRequest read(const v1::SyncRequest& message) {
  if (message.reports_size() > kMostReports) reject("a call may have {} reports", kMostReports);
  if (message.held_sources_size() > kMostHeldSources)
    reject("a call may name {} held sources", kMostHeldSources);
  SyncRequest request{read(message.worker()),
                      message.lease(),
                      {},
                      message.leaving(),
                      read_binaries(message.binaries()),
                      message.waited_seconds(),
                      printable(message.waiting_for(), 200),
                      message.has_piece_at() ? std::optional(message.piece_at()) : std::nullopt,
                      message.result_piece()};
  for (const v1::SyncRequest::Report& report : message.reports()) {
    request.reports.push_back({report.entry(), read(report.outcome())});
  }
  return request;
}

v1::SyncResponse to_message(const SyncReply& reply, const v1::SyncRequest& request) {
  v1::SyncResponse message;
  message.set_keep_lease(reply.keep_lease);
  for (const size_t entry : reply.stored) message.add_stored(entry);
  message.set_data_piece(reply.data_piece);
  if (reply.lease) *message.mutable_lease() = lease_message(*reply.lease, request);
  return message;
}

SyncReply read(const v1::SyncResponse& message, const HeldSources& held) {
  SyncReply reply{.keep_lease = message.keep_lease(),
                  .stored = {message.stored().begin(), message.stored().end()},
                  .data_piece = message.data_piece()};
  if (message.has_lease()) reply.lease = read_lease(message.lease(), held);
  return reply;
}

}  // namespace hone::rpc
