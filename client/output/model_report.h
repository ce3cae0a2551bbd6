// What the commands say about the models among their inputs. The JSON keys are a public interface;
// see docs/importing.md.
#pragma once

#include "client/commands/options.h"
#include "client/import/inputs.h"
#include "client/output/output.h"

namespace hone {

// Reads the command's inputs, and remarks on each model's notes and on all that its layers leave
// out.
Inputs announced_inputs(const Options& options);
// Does the same, but there must be a workload.
Inputs required_inputs(const Options& options);

// Says what the layers lack of the model's products, or is empty.
std::string partial_note(const Model& model);

Json to_json(const Model& model);
// Under "models", if there are any.
void add_models(const std::vector<Model>& models, Json& json);

// Shows the time of each layer and their total, for each target. `results` are a job's.
std::string layers_table(const Model& model, const std::vector<Answer>& results);

}  // namespace hone
