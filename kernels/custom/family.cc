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

// One that names every knob is taken at its word.
Config trusted_config(const Workload& workload) {
  const Definition& definition = definition_of(workload);
  Config config = definition.trusted.value();
  if (config.size() == definition.knobs.size()) return config;
  config.merge(defaults_of(definition));
  const std::shared_ptr<const Space> space = space_of(workload);
  if (space->contains(config)) return config;
  if (std::optional<Config> valid = space->nearest(config, *definition.trusted)) return *valid;
  reject("the kernel {}: ReferenceConfig: no config with {} meets the Conditions",
         workload.custom()->name, hone::to_text(*definition.trusted));
}

class CustomFamily final : public Family {
 public:
  std::string name() const override { return "custom"; }
  bool is_for(const Operator& op) const override { return &op == &Custom::op(); }
  bool runs_on(BackendId) const override { return true; }

  std::optional<std::string> refusal(const Workload& workload,
                                     const Target& target) const override {
    const BackendId backend = workload.usual_backend();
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
      program.trusted.push_back(program_for(workload, target, trusted_config(workload)));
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
  if (definition_of(workload).trusted) trusted_config(workload);
  if (!workload.is_verified() && !allow_unverified) {
    reject(
        "the kernel {} has no reference, so a wrong config could win; give it ReferenceArguments "
        "or a ReferenceConfig, or tune it with --unverified",
        workload.custom()->name);
  }
}

}  // namespace hone::custom
