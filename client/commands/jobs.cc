#include <cmath>

#include "base/signals.h"
#include "client/commands/commands.h"
#include "client/output/destination.h"
#include "client/output/model_report.h"
#include "client/output/output.h"
#include "client/output/table.h"
#include "client/service/service.h"
#include "client/service/stale.h"
#include "client/service/watching.h"
#include "kernels/custom/family.h"
#include "kernels/custom/space.h"
#include "kernels/lookup/lookup.h"
#include "kernels/runtime/discovery.h"
#include "kernels/space/catalog.h"
#include "schema/workload_text.h"
#include "store/server_lock.h"

namespace hone {
namespace {

Json results_json(const JobStatus& status) {
  Json json = to_json(status);
  json["results"] = Json::array();
  for (size_t i = 0; i < status.results.size(); ++i) {
    const JobItem& item = status.record.items[i];
    Json result = to_json(status.results[i]);
    result["count"] = item.count;
    result["trials"] = item.trials;
    result.emplace("default_time_us", nullptr);
    if (!item.failure.empty()) result["failure"] = item.failure;
    if (!item.note.empty()) result["note"] = item.note;
    json["results"].push_back(result);
  }
  return json;
}

// The time of all the workloads by their counts, where that is known and means something.
std::string total_line(const JobStatus& status) {
  double tuned = 0;
  double defaults = 0;
  for (size_t i = 0; i < status.results.size(); ++i) {
    const Answer& answer = status.results[i];
    if (answer.kernel.default_time_us == 0 ||
        answer.problem.target.name() != status.results[0].problem.target.name()) {
      return "";
    }
    const auto count = static_cast<double>(status.record.items[i].count);
    tuned += count * answer.kernel.time_us;
    defaults += count * answer.kernel.default_time_us;
  }
  if (status.results.size() < 2) return "";
  return fmt::format("total by count: {}, {:.2f}x the defaults\n", time_text(tuned),
                     defaults / tuned);
}

int show_end(const JobStatus& status, const std::vector<Model>& models, const Options& options) {
  const JobRecord& job = status.record;
  std::vector<std::string> remarks;
  remarks.reserve(job.items.size());
  for (const JobItem& item : job.items)
    remarks.push_back(item.failure.empty() ? item.note : "FAILED");
  Json json = results_json(status);
  add_models(models, json);
  std::string text =
      answers_table(status.results, remarks) + (models.empty() ? total_line(status) : "");
  for (const Model& model : models) text += layers_table(model, status.results);
  print(options.json ? json_text(json) : text);
  for (const JobItem& item : job.items) {
    if (!item.failure.empty()) remark(fmt::format("{}: {}", to_text(item.workload), item.failure));
  }
  if (job.state == JobState::done) {
    if (!job.message.empty()) remark(job.message);
    return 0;
  }
  remark(job.state == JobState::cancelled
             ? fmt::format("job {} was cancelled; tuning again continues from its trials", job.id)
             : fmt::format("job {} failed: {}", job.id, job.message));
  return 1;
}

int follow(Service& service, int64_t job, bool owned, const Options& options,
           const std::vector<Model>& models = {}) {
  const JobStatus status = watch_with_progress(service, job, owned);
  if (status.record.state != JobState::running) return show_end(status, models, options);
  remark(status.record.message == kJobPaused
             ? fmt::format("job {} is paused: {}", job, kJobPaused)
             : fmt::format("job {0} goes on; `hone cancel {0}` stops it", job));
  return 1;
}

// Its jobs run one after another, and are shown as one: the first that did not succeed, or else the
// last, with the items of all.
int tune_stale(const Options& options) {
  const std::vector<JobRequest> requests = stale_requests(options);
  if (requests.empty()) {
    options.json ? print_json({{"results", Json::array()}}) : print("nothing to tune again\n");
    return 0;
  }
  catch_stop_signals();
  const std::unique_ptr<Service> service = open_service(options, Need::server);
  JobStatus all{.record = {.state = JobState::done}, .progress = 1};
  std::vector<JobItem> items;
  for (const JobRequest& request : requests) {
    throw_if_stopped();
    const JobStatus end = watch_with_progress(*service, service->submit(request).record.id, true);
    if (all.record.state == JobState::done) all.record = end.record;
    items.insert(items.end(), end.record.items.begin(), end.record.items.end());
    all.results.insert(all.results.end(), end.results.begin(), end.results.end());
    if (end.record.state == JobState::cancelled) break;
  }
  all.record.items = std::move(items);
  return show_end(all, {}, options);
}

int64_t chosen_job(const Options& options, Service& service) {
  if (options.job != 0) return options.job;
  const std::vector<JobStatus> jobs = service.jobs();
  if (jobs.empty()) fail(ErrorKind::not_found, "there are no jobs");
  return jobs.front().record.id;
}

// A job that was cut off needs a server again: any to be cancelled, and its own kind to go on.
Need need_for(const Options& options, bool any_server) {
  if (!options.server.empty()) return Need::state;
  for (const JobRecord& job : Store::open_for_reading(options.database).jobs.running()) {
    if ((options.job == 0 || job.id == options.job) && (any_server || job.is_private))
      return Need::server;
  }
  return Need::state;
}

// So that a bad request is refused before any file or process is made.
void check_before_starting(const JobRequest& request) {
  CompileCache cache;
  if (!cache.refusal().empty()) remark(cache.refusal());
  for (const TargetChoice& choice : request.targets) {
    if (is_host(choice.backend())) cache.compiler();
    std::vector<Target> here;
    for (const Offer& offer : offers_for(choice, cache))
      here.insert(here.end(), offer.targets.begin(), offer.targets.end());
    const Target target = only_target(choice, matching_targets(choice, here));
    for (const CountedWorkload& entry : request.workloads) {
      validate_max_error(request.settings.max_error, entry.workload);
      Catalog::require_served(entry.workload, target, request.settings.family, all_families());
    }
  }
}

// The command line's word goes before that of a lone T1 file, whose budget is for each size.
JobSettings settings_for(const Inputs& inputs, const Options& options) {
  JobSettings settings = options.settings;
  if (inputs.kernels.size() != 1 || options.inputs.size() != 1) return settings;
  const KernelFile& file = inputs.kernels[0];
  settings.strategy = options.strategy.value_or(file.strategy);
  if (settings.trials > 0 || settings.seconds > 0) return settings;
  settings.seconds = file.seconds * static_cast<double>(inputs.workloads.size());
  settings.trials = file.trials;
  if (file.share_of_configs > 0) {
    double configs = 0;
    for (const CountedWorkload& entry : inputs.workloads)
      configs = std::max(configs, static_cast<double>(custom::space_of(entry.workload)->size()));
    const double trials = std::min(std::ceil(configs * file.share_of_configs),
                                   file.trials > 0 ? static_cast<double>(file.trials) : 1e9);
    settings.trials = static_cast<int64_t>(trials);
  }
  return settings;
}

}  // namespace

int tune_command(const Options& options) {
  if (options.stale) return tune_stale(options);
  if (options.inputs.empty()) reject("INPUT is required, unless --stale is given");
  const Inputs inputs = required_inputs(options);
  const JobRequest request{.workloads = inputs.workloads,
                           .targets = options.choices(inputs.workloads[0].workload.usual_backend()),
                           .settings = settings_for(inputs, options),
                           .allow_unverified = options.unverified,
                           .name = options.name_for_job()};
  for (const CountedWorkload& entry : inputs.workloads) {
    const Custom* kernel = entry.workload.custom();
    if (kernel != nullptr && kernel->definition)
      custom::require_tunable(entry.workload, options.unverified);
  }
  if (options.server.empty() && !ServerLock::holder(options.database))
    check_before_starting(request);
  catch_stop_signals();
  const std::unique_ptr<Service> service = open_service(options, Need::server);
  throw_if_stopped();
  const JobStatus job = service->submit(request);
  if (!options.detach) return follow(*service, job.record.id, true, options, inputs.models);
  print(options.json ? json_text(to_json(job)) : fmt::format("{}\n", job.record.id));
  remark(fmt::format("job {0} is {1}; `hone watch {0}` follows it", job.record.id,
                     job.record.items.empty() ? job.record.message : "running"));
  return 0;
}

int watch_command(const Options& options) {
  catch_stop_signals();
  const std::unique_ptr<Service> service = open_service(options, need_for(options, false));
  return follow(*service, chosen_job(options, *service), false, options);
}

int report_command(const Options& options) {
  const std::unique_ptr<Service> service = open_service(options, Need::state);
  const int64_t job = chosen_job(options, *service);
  const Path file = options.out.empty() ? Path(fmt::format("hone-job-{}.html", job)) : options.out;
  check_output(file, Output::report, options);
  write_file(file, service->report(job));
  print(options.json ? json_text({{"job", job}, {"report", file.string()}}) : file.string() + "\n");
  return 0;
}

int cancel_command(const Options& options) {
  const std::unique_ptr<Service> service = open_service(options, need_for(options, true));
  service->cancel(options.job);
  const JobStatus end = service->watch(options.job, false, [](const JobStatus&) { return true; });
  const JobState state = end.record.state;
  print(options.json
            ? json_text(to_json(end))
            : fmt::format("job {} {}\n", options.job,
                          state == JobState::cancelled ? "is cancelled"
                                                       : "had already ended: " + name(state)));
  return 0;
}

}  // namespace hone
