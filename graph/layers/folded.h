// The weights and biases that folding makes, and whether their types can hold them.
//
// A fold is exact in real numbers, but its result is stored in the kernel's types. There it may
// overflow, lose its digits among the subnormals, or fall between two steps of an integer bias.
// Each Data here refuses to give such numbers.
#pragma once

#include "graph/node.h"

namespace hone::graph {

// Tells whether the data keeps the model's values. Constants that cannot be read count as doing so:
// tuning needs no weight files, and whoever reads the data later gets the same check.
bool keeps_values(const Data& folded);

// The weights times a factor for each output channel. They must stay finite as `stored`, and in
// each channel fewer may lose digits to underflow than are normal numbers. Then underflow costs the
// channel's sum no more than rounding does.
Data scaled_weights(const Workload& workload, Element stored, Data weights, Data factors);

// Gives the same numbers, which must be within the range of `stored`.
Data within_range(Element stored, Data bias);

// Tells whether adding `terms` takes back a bias so large that the model's sum loses digits beside
// it. Models round to whole numbers in that way.
bool cancels(const Data& bias, const Data& terms);

// The constants of an 8-bit layer that stands for one of floats.
struct Quantised {
  Data x_scale;
  Data w_scale;
  Data w_zero_point;
  Data weights;  // It is null if they are dynamic.
};

// A real bias as a count of steps of the input's scale times the weights'. It must be a whole
// number of them. Unless it `may_overflow`, no input may take the layer's sum out of int32.
Data bias_in_steps(const Workload& workload, Quantised layer, Data bias, bool may_overflow);

// Says how a layer's sums become bytes: times `multipliers`, rounded, and kept within `steps`.
struct Requantisation {
  Data multipliers;
  std::function<Limits()> steps;
};

// Quantisers give a channel whose weights are nearly zero a bias at the very end of int32, which a
// sum could then pass. This gives the weights with zeros in each such channel. Its output must be
// the same for every input, so that they make no difference. Without `output`, none is.
Data without_dead_channels(const Workload& workload, Quantised layer, Data bias,
                           std::optional<Requantisation> output);

// Gives what each channel's sum is multiplied by. The scales must be positive, and their products
// normal float32 numbers. `y_scale` is null for an output of floats.
Data multipliers(Data x_scale, Data w_scale, Data y_scale);

}  // namespace hone::graph
