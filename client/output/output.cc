#include "client/output/output.h"

#include <cstdio>
#include <set>

#include "client/output/table.h"
#include "schema/custom/definition.h"
#include "schema/workload_text.h"

namespace hone {

namespace {

std::string vendor_line(const Finalist& kernel) {
  if (kernel.vendor.empty()) return "";
  const double ratio = kernel.vendor_time_us / kernel.time_us;
  const double tf32 = kernel.vendor_tf32_time_us;
  const std::string with_tf32 =
      tf32 > 0 ? fmt::format("; with TF32 {}, {:.2f}x", time_text(tf32), tf32 / kernel.time_us)
               : "";
  return fmt::format("{} takes {}, {:.2f}x our time{}{}", kernel.vendor,
                     time_text(kernel.vendor_time_us), ratio,
                     ratio < 1 ? ", and is the better choice" : "", with_tf32);
}

}  // namespace

Json knob_json(const KnobValue& label) {
  const custom::Value value = custom::value_of(label);
  if (value.word() != nullptr) return *value.word();
  return value.integer() != nullptr ? Json(*value.integer()) : Json(std::get<double>(value.held));
}

Json to_json(const SizeRanges& ranges) {
  Json list = Json::array();
  for (const auto& [name, least, most] : ranges)
    list.push_back({{"name", name}, {"min", least}, {"max", most}});
  return list;
}

Json to_json(const Config& config) {
  Json json = Json::object();
  for (const auto& [knob, value] : config) json[knob] = knob_json(value);
  return json;
}

Json to_json(const Answer& answer) {
  const Finalist& kernel = answer.kernel;
  const Workload& workload = answer.problem.workload;
  Json json = {{"workload", to_text(workload)},
               {"target", answer.problem.target.name()},
               {"match", name(answer.match)},
               {"stale", answer.stale},
               {"verified", answer.match == Match::exact && workload.is_verified() &&
                                kernel.doubt != Doubt::unraced},
               {"cache", name(answer.problem.cache)},
               {"family", kernel.candidate.family},
               {"config", to_json(kernel.candidate.config)}};
  if (answer.match == Match::exact) {
    json["time_us"] = kernel.time_us;
    json["spread"] = kernel.spread;
    json["doubt"] = kernel.doubt == Doubt::none ? Json() : Json(name(kernel.doubt));
    json["gflops"] = workload.macs() > 0 ? Json(gflops(workload, kernel.time_us)) : Json();
    json["error"] = workload.is_verified() ? Json(kernel.error) : Json();
    json["default_time_us"] = kernel.default_time_us > 0 ? Json(kernel.default_time_us) : Json();
  }
  if (answer.source) {
    json["source"] = {{"workload", to_text(answer.source->workload)},
                      {"target", answer.source->target.name()},
                      {"cache", name(answer.source->cache)}};
  }
  if (!kernel.vendor.empty()) {
    json["vendor"] = kernel.vendor;
    json["vendor_time_us"] = kernel.vendor_time_us;
    if (kernel.vendor_tf32_time_us > 0) json["vendor_tf32_time_us"] = kernel.vendor_tf32_time_us;
  }
  if (!answer.note.empty()) json["note"] = answer.note;
  return json;
}

Json to_json(const JobStatus& status) {
  const JobRecord& job = status.record;
  return {{"job", job.id},
          {"name", job.name},
          {"state", name(job.state)},
          {"message", job.message},
          {"progress", status.progress},
          {"priority", job.settings.priority},
          {"owner", job.owner.empty() ? Json() : Json(job.owner)},
          {"items", job.items.size()},
          {"trials", job.trials()},
          {"created_ms", job.created_ms},
          {"finished_ms", job.finished_ms > 0 ? Json(job.finished_ms) : Json()}};
}

std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

void print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) < 0 || std::fflush(stdout) != 0) {
    fail_errno("cannot write the output");
  }
}

void remark(const std::string& text) { std::fprintf(stderr, "hone: %s\n", text.c_str()); }

std::string answers_table(const std::vector<Answer>& answers,
                          const std::vector<std::string>& remarks) {
  std::set<std::string> targets;
  for (const Answer& answer : answers) targets.insert(answer.problem.target.name());
  std::string text;
  for (const std::string& target : targets) {
    Table table({"workload", "match", "family", ">time", ">spread", ">GFLOP/s", ">gain", ">error"});
    for (size_t i = 0; i < answers.size(); ++i) {
      const auto& [problem, match, stale, kernel, note, source] = answers[i];
      if (problem.target.name() != target) continue;
      std::vector<std::string> cells = {to_text(problem.workload), name(match),
                                        kernel.candidate.family};
      if (match == Match::exact) {
        const double gain = kernel.default_time_us / kernel.time_us;
        const double rate = gflops(problem.workload, kernel.time_us);
        cells.insert(cells.end(),
                     {time_text(kernel.time_us), fmt::format("{:.1f}%", 100 * kernel.spread),
                      rate > 0 ? fmt::format("{:.1f}", rate) : "",
                      gain > 0 ? fmt::format("{:.2f}x", gain) : "",
                      problem.workload.is_verified() ? fmt::format("{:.1e}", kernel.error) : ""});
      }
      const std::string said = remarks.empty() ? "" : remarks[i];
      table.add(cells, {to_text(kernel.candidate.config), vendor_line(kernel), said,
                        said.empty() || kernel.doubt != Doubt::none ? note : ""});
    }
    text += fmt::format("{}target {}\n{}", text.empty() ? "" : "\n", target, table.text());
  }
  return text;
}

double gflops(const Workload& workload, double time_us) {
  return 2e-3 * static_cast<double>(workload.macs()) / time_us;
}

}  // namespace hone
