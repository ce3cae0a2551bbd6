#include "kernels/verify/check_once.h"

#include <future>

#include "base/clock.h"
#include "kernels/runtime/backend.h"
#include "kernels/verify/verifier.h"

namespace hone {
namespace {

// The reference of a large layer takes minutes on a small board.
constexpr double kMostSeconds = 900;

std::string identity_of(const Device& device) {
  for (const FoundDevice& found : backend_of(device.backend).find_devices()) {
    if (found.device.number == device.number)
      return found.targets[0].with_threads(1).name() + " " + found.driver;
  }
  fail("the GPU has gone");
}

void check_in(const Path& checker, const Program& program, const Path& binary, const Path& helper,
              const Device& device, double max_error) {
  const Descriptor text = memory_file(to_json_text(program));
  // The child inherits this thread's cores, which may be fewer than the kernel's threads.
  const Command command{.arguments = {checker, binary, std::to_string(device.number),
                                      fmt::format("{}", max_error), helper},
                        .environment = {{"OMP_WAIT_POLICY", "passive"}},
                        .descriptors = {{0, text.get()}}};
  const double deadline = steady_seconds() + kMostSeconds;
  const auto finished = run_command(command, [&] { return steady_seconds() < deadline; });
  if (!finished) fail("its check did not end within {} s", kMostSeconds);
  if (finished->exit.signal != 0) fail("its check {}", finished->exit.describe());
  if (!finished->exit.ok()) fail("{}", printable(trim(finished->output), 600));
}

}  // namespace

void check_once(const Program& program, const Path& binary, const Path& trusted,
                const Device& device, double max_error, CompileCache& cache) {
  const std::string key = fmt::format("passed {} {} {} {}", program.id(), max_error,
                                      digest(read_file(binary, SIZE_MAX)), identity_of(device));
  cache.recall(key, [&] {
    const Library referee = build_referee(program, device, cache);
    const Path& helper = trusted.empty() ? referee.path : trusted;
    if (const Path checker = own_program("hone-check"); std::filesystem::exists(checker)) {
      check_in(checker, program, binary, helper, device, max_error);
    } else {
      // On a thread of its own, it leaves the caller's GPU context alone.
      std::async(std::launch::async, require_right, program, binary, device, max_error, helper)
          .get();
    }
    return std::string(key);
  });
}

}  // namespace hone
