#include "kernels/custom/family.h"

#include "kernels/custom/program.h"
#include "kernels/custom/space.h"
#include "schema/workload_text.h"

namespace hone::custom {
namespace {

Config defaults_of(const Definition& definition) {
  Config config;
  for (const Parameter& knob : definition.knobs) config[knob.name] = knob.labels[knob.default_rank];
  return config;
}

class CustomFamily final : public Family {
 public:
  std::string name() const override { return "custom"; }
  bool is_for(const Workload& workload) const override { return workload.custom() != nullptr; }
  bool runs_on(Backend) const override { return true; }

  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    const Backend backend = workload.usual_backend();
    if (backend == target.backend) return std::nullopt;
    return fmt::format("a {} target for its language", hone::name(backend));
  }

  Space space(const Workload& workload, const Target&) const override {
    return *space_of(workload);
  }

  std::vector<Guess> guesses(const Workload& workload, const Target&) const override {
    return {{defaults_of(definition_of(workload)), 1}};
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const Definition& definition = definition_of(workload);
    Program program = program_for(workload, target, config);
    if (definition.trusted) {
      Config trusted = *definition.trusted;
      trusted.merge(defaults_of(definition));
      program.trusted.push_back(program_for(workload, target, trusted));
    }
    return program;
  }
};

}  // namespace

const Family& custom_family() {
  static const CustomFamily family;
  return family;
}

void require_tunable(const Workload& workload, bool allow_unverified) {
  space_of(workload);
  if (!workload.is_verified() && !allow_unverified) {
    reject(
        "the kernel {} has no reference, so a wrong config could win; give it ReferenceArguments "
        "or a ReferenceConfig, or tune it with --unverified",
        workload.custom()->name);
  }
}

}  // namespace hone::custom
