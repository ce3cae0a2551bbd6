#include "base/numbers.h"
#include "client/export/interface.h"
#include "kernels/cuda/architecture.h"

namespace hone {

std::vector<std::pair<Tensor, int64_t>> Interface::detours(int64_t& end) const {
  end = program_.bytes(Role::workspace) + 64;  // With room for a range that nobody asked for.
  std::vector<std::pair<Tensor, int64_t>> places;
  for (const Tensor& tensor : tensors_of(program_.workload)) {
    const bool vectors =
        tensor.role == Role::input || tensor.role == Role::weights || tensor.role == Role::output;
    if (!vectors || is_constant(tensor.role, program_.workload)) continue;
    places.emplace_back(tensor, end);
    end += round_up(tensor.bytes(), 64);
  }
  return places;
}

Blanks Interface::cuda_blanks() const {
  const std::string& architecture = program_.code.features.at(0);
  Blanks blanks = {
      {"architecture", architecture},
      {"capability", std::to_string(cuda::capability_of(architecture))},
      {"shared_bytes",
       std::to_string(std::ranges::max(program_.run, {}, &Launch::shared_bytes).shared_bytes)},
      {"range_at", std::to_string(program_.bytes(Role::workspace))}};
  std::map<std::string, std::string> moved;  // The names of the tensors that take a detour.
  int functions = 0;
  const auto add_launches = [&](const std::vector<Launch>& launches, std::string& text) {
    for (const Launch& launch : launches) {
      std::vector<std::string> pointers;
      pointers.reserve(launch.arguments.size());
      for (const std::string& buffer : launch.arguments)
        pointers.push_back(moved.contains(buffer) ? moved.at(buffer) : pointer_to(buffer));
      blanks["entries"] += fmt::format("{{\"{}\", {}}}, ", launch.entry, launch.shared_bytes);
      text += fmt::format("  call.launch({}, {}, {}, {{{}}});\n", functions++, launch.grid.at(0),
                          launch.group.at(0), join(pointers, ", "));
    }
  };
  if (const std::string arguments = limits(); !arguments.empty())
    blanks["pack"] = fmt::format("  call.check({});\n", arguments);
  add_launches(program_.pack, blanks["pack"]);

  int64_t end = 0;
  std::string& run = blanks["run"];
  for (const auto& [tensor, offset] : detours(end)) {
    const std::string role = name(tensor.role);
    moved[role] = "aligned_" + role;
    run += fmt::format("  const void* {} = hone_cuda::aligned({}, workspace, {});\n", moved[role],
                       pointer_to(role), offset);
    if (!is_result(tensor.role))
      run +=
          fmt::format("  call.copy({}, {}, {});\n", moved[role], pointer_to(role), tensor.bytes());
  }
  add_launches(program_.run, run);
  run += fmt::format("  call.copy(output, aligned_output, {});\n", output_.bytes());
  return blanks;
}

}  // namespace hone
