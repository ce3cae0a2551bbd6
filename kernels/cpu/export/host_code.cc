#include "kernels/cpu/export/host_code.h"

#include <fmt/ranges.h>

#include <set>

#include "kernels/cpu/isa.h"
#include "schema/ranges.h"

namespace hone::cpu {
namespace {

std::string feature_test(const std::vector<std::string>& features) {
  std::string test = "1";
  for (const std::string& feature : features) {
    const CpuidBit* at = cpuid_bit(feature);
    if (at == nullptr) fail("the kernel uses {}, which only a later release can export", feature);
    test += fmt::format("\n      && hone_cpu_has({}, {}, {}, {}, {:#x}) /* {} */", at->leaf,
                        at->subleaf, at->word, at->bit, at->state, feature);
  }
  return test;
}

// The status of the check on the constants follows what the kernel packs.
void add_check(const ExportedKernel& kernel, const std::string& limits, HostCode& code) {
  const int64_t status_at = code.packed_bytes / 4;
  code.packed_bytes += 64;
  code.substitutions["before_pack"] = fmt::format(
      "  const int status = hone_limits::check({}, hone_limits::read_host);\n"
      "  static_cast<int*>(packed)[{}] = status;\n"
      "  if (status != 0) return status;\n",
      limits, status_at);
  // For a caller that did not look at that status, all bits are set, which is NaN in a float.
  const Workload& workload = kernel.program().workload;
  const Workload smallest = at_sizes(workload, smallest_sizes(ranges_of(workload)));
  code.substitutions["before_run"] = fmt::format(
      "  if (const int status = static_cast<const int*>(packed)[{}]) {{\n"
      "    memset(output, 0xff, {});\n{}"
      "    return status;\n"
      "  }}\n",
      status_at, tensor_of(smallest, Role::output).span_bytes(),
      kernel.program().workload.quant == Quant::minmax
          ? "    *min_output = *max_output = __builtin_nanf(\"\");\n"
          : "");
}

// The functions of a kernel with ranges first take its sizes, and its weights are those of the
// largest.
void add_ranges(const SizeRanges& ranges, Substitutions& text) {
  text.insert({{"take_sizes", ""}, {"pass_sizes", ""}, {"sizes", ""}});
  if (ranges.empty()) return;
  std::string outside = "sizes == nullptr";
  std::vector<std::string> listed;
  for (const auto& [name, least, most] : ranges) {
    outside += fmt::format(" || sizes[{0}] < {1} || sizes[{0}] > {2}", listed.size(), least, most);
    listed.push_back(fmt::format("{} from {} to {}", name, least, most));
  }
  text["take_sizes"] = "const int64_t* sizes, ";
  text["pass_sizes"] = "sizes, ";
  text["sizes"] =
      fmt::format(" *   sizes:     {}; the shapes below are the largest\n", join(listed, ", "));
  text["before_pack"] +=
      fmt::format("  const int64_t sizes[] = {{{}}};\n", fmt::join(largest_sizes(ranges), ", "));
  text["before_run"].insert(0, fmt::format("  if ({}) return hone_limits::kBadSize;\n", outside));
}

}  // namespace

HostCode host_code(const ExportedKernel& kernel) {
  const Program& program = kernel.program();
  HostCode code = kernel.common_code();
  Substitutions& text = code.substitutions;
  text.insert({{"threads", std::to_string(kernel.target().threads)},
               {"supported", feature_test(program.code.features)},
               {"main_file", program.code.main_file}});
  if (const std::string limits = kernel.limits(); !limits.empty()) add_check(kernel, limits, code);
  add_ranges(ranges_of(program.workload), text);
  if (program.workload.quant == Quant::minmax) {
    text["run_buffers"] =
        kernel.buffers(Stage::run, {{Role::min_data, "min_data"}, {Role::max_data, "max_data"}});
    text["range"] = kernel.pointer_to(Role::min_data) + ", " + kernel.pointer_to(Role::max_data);
  }

  std::set<std::string> declared;
  for (const hone_launch::Step& step : kernel.launches().steps()) {
    const std::string entry = fmt::format("{}_{}", kernel.prefix(), step.entry);
    text["entries"] += entry + ", ";
    if (!declared.insert(entry).second) continue;
    text["declare_entries"] +=
        fmt::format("extern \"C\" void {}(void* const*, long, long);\n", entry);
    text["renames"] += fmt::format("#define {} {}\n", step.entry, entry);
  }
  code.files["kernel.cc"] = fill_template("cpu/export/kernel.in", text);
  code.compile_flags = compile_flags(program.code.features);
  code.headers.insert(code.headers.end(), {"cpu/cpuid.h", "cpu/openmp.h", "cpu/tasks.h",
                                           "cpu/team.h", "cpu/export/launcher.h"});
  // Before glibc 2.34, the functions for threads are in this library and no other.
  code.link_flags = {"-Wl,--no-as-needed,-l:libpthread.so.0,--as-needed"};
  return code;
}

}  // namespace hone::cpu
