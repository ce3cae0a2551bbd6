// A job's page, and its report.
#include "base/times.h"
#include "kernels/lookup/lookup.h"
#include "report/pages.h"
#include "report/parts.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::string job_title(const JobRecord& job) { return fmt::format("Job {}: {}", job.id, job.name); }

std::string settings_text(const JobRecord& job) {
  const JobSettings& settings = job.settings;
  std::vector<std::string> facts = {"Submitted " + utc_text(job.created_ms)};
  if (!job.owner.empty()) facts[0] += " by " + job.owner;
  if (job.finished_ms > 0)
    facts.push_back("took " +
                    clock_text(static_cast<double>(job.finished_ms - job.created_ms) / 1000));
  facts.push_back(fmt::format("{} trials", job.trials()));
  facts.push_back(name(settings.cache) + " weights");
  facts.push_back(name(settings.strategy) + " search");
  if (!settings.family.empty())
    facts.push_back("only " + (settings.family == kPlainSums ? "plain sums" : settings.family));
  if (settings.max_error) facts.push_back(fmt::format("error up to {:g}", *settings.max_error));
  return join(facts, ", ") + ".";
}

Html plan_section(const PlanRecord& plan) {
  HtmlTable table({"node", "family", ">time", ">share", ">roofline", ">of that speed", "workload"});
  for (const StepTime& step : plan.steps) {
    table.add(step.name, step.family, time_text(step.time_us),
              fmt::format("{:.1f}%", 100 * step.time_us / plan.time_us), time_text(step.least_us),
              share_of_roof(step.least_us, step.time_us).value_or("sets it"), step.workload);
  }
  return Html("<h2>{} on {}</h2><p>The whole model takes {}, and {} untuned.</p>{}", plan.model,
              plan.target, time_text(plan.time_us), time_text(plan.untuned_us),
              table.html("It has no steps."));
}

// `link` leads to what is shown of an item.
Html job_section(const Store& store, const JobStatus& status, const Families& families,
                 const std::function<Html(size_t)>& link) {
  const JobRecord& job = status.record;
  const std::vector<Answer> results = results_of(store.finals, job, families);
  HtmlTable table(
      {"workload", ">count", "target", ">trials", "best family", ">time", ">over default", "note"});
  for (size_t i = 0; i < job.items.size(); ++i) {
    const JobItem& item = job.items[i];
    const Finalist& best = results[i].kernel;
    const bool is_tuned = results[i].match == Match::exact;
    table.add(link(i), item.count, item.target.name(), item.trials,
              is_tuned ? best.candidate.family : "", is_tuned ? time_text(best.time_us) : "",
              best.doubt == Doubt::none ? ratio_text(best.time_us, best.default_time_us)
                                        : name(best.doubt),
              Html(R"(<span class="failed">{}</span>{})", item.failure, item.note));
  }
  Html plans;
  for (const PlanRecord& plan : plans_of_job(store.connection(), job.id))
    plans += plan_section(plan);
  return Html(R"(<h1>{}</h1><p>{} {}</p><p class="quiet">{}</p>{}<div class="charts">{}</div>{})",
              job_title(job), state_html(status), job.message, settings_text(job),
              table.html("It has no items yet."), convergence(store, job).html(), plans);
}

}  // namespace

std::string job_page(const Store& store, const JobStatus& job, const Families& families) {
  const auto link = [&](size_t item) { return link_to(job.record.items[item].workload); };
  return linked_page(job_title(job.record), job_section(store, job, families, link),
                     job.record.state == JobState::running);
}

std::string job_report(const Store& store, const JobStatus& job, const Families& families) {
  const std::vector<JobItem>& items = job.record.items;
  Html body = job_section(store, job, families, [&](size_t item) {
    return Html(R"(<a href="#item{}">{}</a>)", item, to_text(items[item].workload));
  });
  ProblemSections sections(store, families);
  for (size_t i = 0; i < items.size(); ++i) {
    body += Html(R"(<section id="item{}"><h2>{}</h2>{}</section>)", i, to_text(items[i].workload),
                 sections.of({items[i].workload, items[i].target, job.record.settings.cache},
                             job.record.id));
  }
  return Html::document(job_title(job.record), body);
}

}  // namespace hone
