#include "server/possible_targets.h"

#include "kernels/cpu/isa.h"
#include "kernels/gpu/traits.h"

namespace hone {
namespace {

void require_isa(Backend backend, const std::string& isa) {
  if (backend == Backend::cpu) {
    cpu::isa_named(isa);
  } else {
    gpu::traits_of({.backend = backend, .isa = isa});
  }
}

// Undoes Target::name(). The result is empty if no target can have this name.
std::optional<Target> target_named(const std::string& name, Backend backend) try {
  std::vector<std::string> parts = split(name, '-');
  const auto take = [&] {
    std::string last = parts.empty() ? "" : parts.back();
    if (!parts.empty()) parts.pop_back();
    return last;
  };
  Target target{.backend = backend};
  if (backend == Backend::cpu) {
    const std::string last = take();
    const int64_t threads = parse_integer(last.substr(0, last.size() - 1)).value_or(0);
    if (threads < 1 || threads > kMaxThreads) return std::nullopt;
    target.threads = static_cast<int>(threads);
  } else {
    parts.erase(parts.begin());
  }
  target.isa = take();
  target.emulated = target.isa == "emulated";
  if (target.emulated) target.isa = take();
  if (backend == Backend::cuda) target.isa = take() + "_" + target.isa;
  require_isa(backend, target.isa);
  target.model = join(parts, " ");
  return !parts.empty() && target.name() == name ? std::optional(target) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void require_possible(const TargetChoice& choice) {
  const Backend backend = choice.backend();
  if (choice.target != name(backend)) {
    const std::optional<Target> named = target_named(choice.target, backend);
    if (!named) {
      reject(
          "there is no target {}; give cpu, cuda, opencl, or a name as `hone workers` shows them",
          printable(choice.target));
    }
    if (!choice.isa.empty() && choice.isa != named->isa)
      reject("the target {} has the isa {}, not {}", choice.target, named->isa,
             printable(choice.isa));
  }
  if (!choice.isa.empty()) require_isa(backend, choice.isa);
}

}  // namespace hone
