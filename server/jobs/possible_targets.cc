#include "server/jobs/possible_targets.h"

#include "kernels/runtime/backend.h"

namespace hone {
namespace {

// Undoes Target::name(), where the ISA has so many words. The result is empty if no target can have
// this name.
std::optional<Target> target_named(const std::string& name, BackendId backend, int isa_words) try {
  std::vector<std::string> parts = split(name, '-');
  const auto take = [&] {
    std::string last = parts.empty() ? "" : parts.back();
    if (!parts.empty()) parts.pop_back();
    return last;
  };
  Target target{.backend = backend};
  if (is_host(backend)) {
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
  while (--isa_words > 0) target.isa = take() + "_" + target.isa;
  backend_of(backend).require_isa(target.isa);
  target.model = join(parts, " ");
  return !parts.empty() && target.name() == name ? std::optional(target) : std::nullopt;
} catch (const Error&) {
  return std::nullopt;
}

}  // namespace

void require_possible(const TargetChoice& choice) {
  const BackendId backend = choice.backend();
  if (choice.target != name(backend)) {
    std::optional<Target> named = target_named(choice.target, backend, 1);
    if (!named) named = target_named(choice.target, backend, 2);
    if (!named) {
      reject(
          "there is no target {}; give cpu, cuda, opencl, or a name as `hone workers` shows them",
          printable(choice.target));
    }
    if (!choice.isa.empty() && choice.isa != named->isa)
      reject("the target {} has the isa {}, not {}", choice.target, named->isa,
             printable(choice.isa));
  }
  if (!choice.isa.empty()) backend_of(backend).require_isa(choice.isa);
}

}  // namespace hone
