#include "kernels/cpu/chip.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>

#include "kernels/cpu/isa.h"

namespace hone::cpu {
namespace {

constexpr int64_t kUsualL2Bytes = 512 << 10;

// This is what tells one processor from another.
struct Kind {
  std::string model;
  std::string core;
  int64_t l2_bytes = 0;
  bool has_dot_product = false;
  bool emulated = false;
};

Path folder_of(const Machine& machine, int processor) {
  return machine.root / fmt::format("sys/devices/system/cpu/cpu{}", processor);
}

// /proc/cpuinfo has a paragraph for each processor that is online.
std::map<int, std::string> paragraphs_of(const Machine& machine) {
  std::map<int, std::string> paragraphs;
  std::string* current = nullptr;
  for (const std::string& line :
       split(read_if_present(machine.root / "proc/cpuinfo").value_or(""), '\n')) {
    if (const auto number = parse_integer(field_of(line, "processor")))
      current = &paragraphs[static_cast<int>(*number)];
    if (current != nullptr) *current += line + "\n";
  }
  return paragraphs;
}

// The device tree names the board first and its chip last, as "rockchip,rk3588".
std::string board_chip(const Machine& machine) {
  std::vector<std::string> names = split(
      read_if_present(machine.root / "sys/firmware/devicetree/base/compatible").value_or(""), '\0');
  std::erase(names, "");
  if (names.empty() || names.back() == "linux,dummy-virt") return "";
  return join(split(printable(names.back()), ','), " ");
}

// Drops the marks and filler that x86 vendors put in a brand string.
std::string plain_model(const std::string& brand) {
  std::string model = brand.substr(0, brand.find('@'));
  for (const std::string_view filler : {"(R)", "(TM)", " CPU", " Processor"}) {
    for (size_t at = model.find(filler); at != std::string::npos; at = model.find(filler)) {
      model.erase(at, filler.size());
    }
  }
  return model.empty() ? "cpu" : join(split_words(model), " ");
}

Kind x86_kind(const Machine& machine, int processor, const std::string& info) {
  const std::vector<int> small = processors_in(machine.root / "sys/devices/cpu_atom/cpus");
  return {plain_model(field_of(info, "model name")),
          fmt::format("f{}m{}{}", field_of(info, "cpu family"), field_of(info, "model"),
                      std::count(small.begin(), small.end(), processor) > 0 ? " efficient" : ""),
          machine.l2_bytes > 0 ? machine.l2_bytes : kUsualL2Bytes};
}

// A cache that several cores share counts for each with its share.
int64_t own_l2_bytes(const Machine& machine, int processor) {
  for (const Path& cache : entries_of(folder_of(machine, processor) / "cache", "index")) {
    if (number_in(cache / "level") != 2) continue;
    const int64_t kib = parse_integer(split(word_in(cache / "size"), 'K')[0]).value_or(0);
    return (kib << 10) / std::max<int64_t>(1, std::ssize(processors_in(cache / "shared_cpu_list")));
  }
  return 0;
}

Kind arm_kind(const Machine& machine, int processor, const std::string& info) {
  const auto number = [&](const char* key) {
    return static_cast<unsigned>(std::strtoul(field_of(info, key).c_str(), nullptr, 16));
  };
  const std::string alias = word_in(machine.root / "sys/devices/system/cpu/modalias");
  const bool foreign = field_of(info, "CPU part").empty() ||
                       (!alias.empty() && !alias.starts_with("cpu:type:aarch64"));
  const ArmCore core =
      foreign ? machine.own_core
              : ArmCore{number("CPU implementer"), number("CPU part"), number("CPU variant")};
  const int64_t l2_bytes = foreign ? 0 : own_l2_bytes(machine, processor);
  const std::string chip = board_chip(machine);
  // Arm keeps the implementer 0 for software.
  return {chip.empty() ? "arm" : chip, core.name(), l2_bytes > 0 ? l2_bytes : core.l2_bytes(),
          core.surely_has_dot_product(), foreign || core.implementer == 0};
}

std::vector<Target> targets_of(const Machine& machine, const Kind& kind,
                               const std::vector<int>& processors) {
  const std::vector<int> cores = one_on_each_core(machine, processors);
  const auto has = [&](const std::string& feature) {
    return machine.reports(feature) ||
           ((feature == "dotprod" || feature == "fp16") && kind.has_dot_product);
  };
  std::vector<Target> targets;
  for (const Isa& isa : all_isas()) {
    if (isa.architecture == machine.architecture && std::ranges::all_of(isa.features, has) &&
        std::ranges::all_of(isa.extensions, has)) {
      targets.push_back({BackendId::cpu, kind.model, kind.core, isa.name,
                         static_cast<int>(cores.size()), kind.emulated, kind.l2_bytes});
    }
  }
  return targets;
}

// It has the instruction sets that all kinds have, and the smallest of their caches.
Cluster joined(const std::vector<Cluster>& clusters) {
  Cluster all = clusters[0];
  for (const Cluster& other : std::span(clusters).subspan(1)) {
    all.processors.insert(all.processors.end(), other.processors.begin(), other.processors.end());
    std::erase_if(all.targets, [&](const Target& target) {
      return std::ranges::count(other.targets, target.isa, &Target::isa) == 0;
    });
    for (Target& target : all.targets) {
      target.core += kBetweenKindsOfCore + other.targets[0].core;
      target.threads += other.targets[0].threads;
      target.l2_bytes = std::min(target.l2_bytes, other.targets[0].l2_bytes);
    }
  }
  return all;
}

}  // namespace

std::vector<int> one_on_each_core(const Machine& machine, const std::vector<int>& processors) {
  std::set<std::string> cores;
  std::vector<int> firsts;
  for (const int processor : processors) {
    const Path siblings = folder_of(machine, processor) / "topology/thread_siblings_list";
    if (cores.insert(read_if_present(siblings).value_or(siblings)).second)
      firsts.push_back(processor);
  }
  return firsts;
}

Chip read_chip(const Machine& machine) {
  std::map<int, std::string> paragraphs = paragraphs_of(machine);
  std::vector<int> online = machine.usable;
  // A container's file may number them otherwise.
  const auto is_listed = [&](int processor) { return paragraphs.contains(processor); };
  const std::vector<int> listed = processors_in(machine.root / "sys/devices/system/cpu/online");
  if (!listed.empty())
    std::erase_if(online, [&](int each) { return std::ranges::count(listed, each) == 0; });
  if (online.empty()) fail("none of this process's processors is online");

  std::map<std::string, std::pair<Kind, std::vector<int>>> kinds;
  for (const int processor : online) {
    const std::string& info = is_listed(processor) || paragraphs.empty()
                                  ? paragraphs[processor]
                                  : paragraphs.begin()->second;
    const Kind kind = machine.architecture == Architecture::aarch64
                          ? arm_kind(machine, processor, info)
                          : x86_kind(machine, processor, info);
    kinds.try_emplace(kind.core, kind, std::vector<int>{})
        .first->second.second.push_back(processor);
  }
  Chip chip{.is_board = !board_chip(machine).empty()};
  for (const auto& [core, members] : kinds)
    chip.clusters.push_back({members.second, targets_of(machine, members.first, members.second)});
  const auto speed = [&](const Cluster& cluster) {
    const Path folder = folder_of(machine, cluster.processors[0]);
    return std::pair(number_in(folder / "cpu_capacity"),
                     number_in(folder / "cpufreq/cpuinfo_max_freq"));
  };
  std::ranges::stable_sort(chip.clusters, std::greater(), speed);
  if (machine.architecture == Architecture::aarch64 && chip.clusters.size() > 1)
    chip.all_cores = joined(chip.clusters);
  return chip;
}

std::vector<int> processors_in(const Path& file) {
  std::vector<int> processors;
  for (const std::string& range : split(trim(read_if_present(file).value_or("")), ',')) {
    const std::vector<std::string> ends = split(range, '-');
    const int64_t last = std::min<int64_t>(parse_integer(ends.back()).value_or(-1), kMaxThreads);
    for (int64_t each = parse_integer(ends[0]).value_or(0); each <= last; ++each)
      processors.push_back(static_cast<int>(each));
  }
  return processors;
}

}  // namespace hone::cpu
