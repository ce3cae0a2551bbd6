#include "schema/custom/definition.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"

namespace hone::rpc {
namespace {

constexpr int kMostTargets = 64;

// Best and Trial name their problem and their candidate with the same fields.
template <class Message>
void write_problem(const Problem& problem, Message& message) {
  *message.mutable_workload() = to_message(problem.workload);
  *message.mutable_target() = to_message(problem.target);
  message.set_cache(enum_message<v1::Cache>(problem.cache));
}

template <class Message>
void write_kernel(const Problem& problem, const Candidate& candidate, Message& message) {
  write_problem(problem, message);
  message.set_family(candidate.family);
  for (const auto& [knob, value] : candidate.config) {
    v1::KnobValue& entry = (*message.mutable_config())[knob];
    if (const auto* number = std::get_if<int64_t>(&value)) {
      entry.set_number(*number);
    } else {
      entry.set_word(to_text(value));
    }
  }
}

template <class Message>
Problem read_problem(const Message& message) {
  return {read(message.workload()), read(message.target()),
          read_enum<Cache>("cache", message.cache())};
}

template <class Message>
Candidate read_candidate(const Message& message) {
  Candidate candidate{.family = message.family()};
  for (const auto& [knob, value] : message.config()) {
    candidate.config[knob] = value.has_word() ? KnobValue(value.word()) : KnobValue(value.number());
  }
  return candidate;
}

v1::JobSettings settings_message(const JobSettings& settings) {
  v1::JobSettings message;
  message.set_cache(enum_message<v1::Cache>(settings.cache));
  message.set_max_error(settings.max_error.value_or(0));
  message.set_family(settings.family);
  message.set_strategy(enum_message<v1::Strategy>(settings.strategy));
  message.set_seed(settings.seed);
  message.set_trials(settings.trials);
  message.set_seconds(settings.seconds);
  message.set_no_early_stop(!settings.early_stop);
  message.set_priority(settings.priority);
  return message;
}

JobSettings read_settings(const v1::JobSettings& message) {
  return {read_enum<Cache>("cache", message.cache()),
          read_max_error(message.max_error()),
          printable(message.family()),
          read_enum<Strategy>("strategy", message.strategy()),
          message.seed(),
          message.trials(),
          message.seconds(),
          !message.no_early_stop(),
          message.priority()};
}

Workload read_entry(const v1::SubmitJobRequest::Entry& entry) {
  if (entry.kernel_json().empty()) return read(entry.workload());
  if (entry.has_workload()) reject("workload and kernel_json cannot go together");
  return custom::define_kernel(entry.kernel_json());
}

}  // namespace

v1::TargetChoice to_message(const TargetChoice& choice) {
  v1::TargetChoice message;
  message.set_target(choice.target);
  message.set_isa(choice.isa);
  message.set_threads(choice.threads);
  return message;
}

TargetChoice read(const v1::TargetChoice& message) {
  return {message.target().empty() ? "cpu" : printable(message.target(), 200),
          printable(message.isa()), message.threads()};
}

v1::SubmitJobRequest to_message(const JobRequest& request) {
  v1::SubmitJobRequest message;
  for (const CountedWorkload& entry : request.workloads) {
    v1::SubmitJobRequest::Entry& added = *message.add_workloads();
    if (const Custom* kernel = entry.workload.custom(); kernel != nullptr && kernel->definition) {
      added.set_kernel_json(kernel->definition->text);
    } else {
      *added.mutable_workload() = to_message(entry.workload);
    }
    added.set_count(entry.count);
  }
  add_all(request.targets, message.mutable_targets());
  *message.mutable_settings() = settings_message(request.settings);
  message.set_request_id(request.id);
  message.set_name(request.name);
  message.set_allow_unverified(request.allow_unverified);
  return message;
}

JobRequest read(const v1::SubmitJobRequest& message) {
  const size_t items = message.workloads_size() * std::max<size_t>(1, message.targets_size());
  if (items > kMaxJobItems || message.targets_size() > kMostTargets) {
    reject("{} workloads on {} targets are over the limits of {} items and {} targets for one job",
           message.workloads_size(), message.targets_size(), kMaxJobItems, kMostTargets);
  }
  if (message.request_id().size() > 128) reject("request_id is longer than 128 bytes");
  JobRequest request{
      {}, read_all(message.targets()), read_settings(message.settings()), message.request_id()};
  request.allow_unverified = message.allow_unverified();
  request.name = message.name();
  if (request.targets.empty()) request.targets.emplace_back();
  for (const v1::SubmitJobRequest::Entry& entry : message.workloads()) {
    try {
      request.workloads.push_back({read_entry(entry), entry.count() == 0 ? 1 : entry.count()});
      request.brings_kernels |= !entry.kernel_json().empty();
    } catch (const Error& error) {
      reject("workloads[{}]: {}", request.workloads.size(), error.what());
    }
  }
  for (int i = 0; i < std::ssize(request.targets) && !request.workloads.empty(); ++i) {
    if (i >= message.targets_size() || message.targets(i).target().empty())
      request.targets[i].target = name(request.workloads[0].workload.usual_backend());
  }
  return request;
}

v1::Job to_message(const JobStatus& status) {
  const JobRecord& job = status.record;
  v1::Job message;
  message.set_id(job.id);
  message.set_state(enum_message<v1::JobState>(job.state, 1));
  message.set_message(job.message);
  *message.mutable_settings() = settings_message(job.settings);
  for (size_t i = 0; i < job.items.size(); ++i) {
    v1::Job::Item& item = *message.add_items();
    *item.mutable_workload() = to_message(job.items[i].workload);
    item.set_count(job.items[i].count);
    *item.mutable_target() = to_message(job.items[i].target);
    item.set_trials(job.items[i].trials);
    item.set_failure(job.items[i].failure);
    item.set_note(job.items[i].note);
    if (i < status.results.size()) *item.mutable_best() = to_message(status.results[i]);
  }
  message.set_progress(status.progress);
  if (status.seconds_left >= 0) message.set_seconds_left(status.seconds_left);
  message.set_created_ms(job.created_ms);
  message.set_finished_ms(job.finished_ms);
  message.set_owner(job.owner);
  message.set_name(job.name);
  return message;
}

JobStatus read(const v1::Job& message) {
  JobStatus status{.record = {message.id(),
                              read_settings(message.settings()),
                              {},
                              read_enum<JobState>("state", message.state(), 1),
                              message.message(),
                              message.created_ms(),
                              message.finished_ms(),
                              message.owner()},
                   .progress = message.progress(),
                   .seconds_left = message.has_seconds_left() ? message.seconds_left() : -1};
  status.record.name = message.name();
  for (const v1::Job::Item& item : message.items()) {
    status.record.items.push_back({read(item.workload()), item.count(), read(item.target()),
                                   item.trials(), item.failure(), item.note()});
    if (item.has_best()) status.results.push_back(read(item.best()));
  }
  return status;
}

v1::Best to_message(const Answer& answer, bool with_program) {
  v1::Best message;
  write_kernel(answer.problem, answer.kernel.candidate, message);
  message.set_match(enum_message<v1::Match>(answer.match, 1));
  message.set_stale(answer.stale);
  message.set_time_us(answer.kernel.time_us);
  message.set_spread(answer.kernel.spread);
  message.set_error(answer.kernel.error);
  message.set_default_time_us(answer.kernel.default_time_us);
  message.set_vendor(answer.kernel.vendor);
  message.set_vendor_time_us(answer.kernel.vendor_time_us);
  message.set_vendor_tf32_time_us(answer.kernel.vendor_tf32_time_us);
  message.set_toolchain(answer.kernel.toolchain);
  message.set_doubt(enum_message<v1::Doubt>(answer.kernel.doubt));
  message.set_note(answer.note);
  if (answer.source) write_problem(*answer.source, *message.mutable_source());
  if (with_program) message.set_program_json(to_json_text(answer.kernel.program));
  return message;
}

Answer read(const v1::Best& message) {
  return {read_problem(message),
          read_enum<Match>("match", message.match(), 1),
          message.stale(),
          {read_candidate(message),
           message.program_json().empty() ? Program{} : parse_program(message.program_json()),
           message.time_us(),
           message.spread(),
           message.error(),
           message.default_time_us(),
           message.vendor(),
           message.vendor_time_us(),
           message.toolchain(),
           {},
           read_enum<Doubt>("doubt", message.doubt()),
           message.vendor_tf32_time_us()},
          message.note(),
          message.has_source() ? std::optional(read_problem(message.source())) : std::nullopt};
}

v1::ListWorkersResponse::Entry to_message(const WorkerStatus& worker) {
  v1::ListWorkersResponse::Entry message;
  *message.mutable_worker() = to_message(worker.info);
  message.set_job(worker.job);
  *message.mutable_conditions() = to_message(worker.conditions);
  message.set_token(worker.info.token);
  return message;
}

WorkerStatus read(const v1::ListWorkersResponse::Entry& message) {
  WorkerStatus worker{read(message.worker()), message.job(), read(message.conditions())};
  worker.info.token = message.token();
  return worker;
}

v1::Trial to_message(const Trial& trial) {
  v1::Trial message;
  message.set_id(trial.id);
  message.set_job(trial.job);
  write_kernel(trial.problem, trial.candidate, message);
  message.set_phase(enum_message<v1::Phase>(trial.phase));
  message.set_program_id(trial.program_id);
  *message.mutable_outcome() = to_message(trial.outcome);
  message.set_worker(trial.provenance.worker);
  message.set_token(trial.provenance.token);
  message.set_builder(trial.provenance.builder);
  message.set_toolchain(trial.toolchain);
  message.set_created_ms(trial.created_ms);
  return message;
}

Trial read(const v1::Trial& message) {
  return {.id = message.id(),
          .job = message.job(),
          .problem = read_problem(message),
          .phase = read_enum<Phase>("phase", message.phase()),
          .candidate = read_candidate(message),
          .program_id = message.program_id(),
          .outcome = read(message.outcome()),
          .provenance = {message.worker(), message.token(), message.builder()},
          .toolchain = message.toolchain(),
          .created_ms = message.created_ms()};
}

}  // namespace hone::rpc
