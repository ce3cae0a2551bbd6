#include "client/model/arrays.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.h"
#include "client/import/npz.h"
#include "client/run/tensor_files.h"

namespace hone {

void take_open_sizes(const std::vector<StatedPort>& inputs, const Path& file, InputSizes& sizes) {
  constexpr size_t kMostBytes = size_t{2} << 30;
  const auto is_open = [](const StatedPort& port) {
    return std::ranges::count(port.shape, -1) > 0;
  };
  if (std::ranges::none_of(inputs, is_open)) return;
  const std::map<std::string, Array> given =
      parse_npz(read_file(file, kMostBytes), file, kMostBytes);
  for (const StatedPort& port : inputs) {
    if (is_open(port) && given.contains(port.name) && port.takes(given.at(port.name).shape))
      sizes.input_shapes[port.name] = given.at(port.name).shape;
  }
}

GivenInputs read_arrays(const graph::Lowered& model, const Path& file) {
  const std::vector<graph::Port>& ports = model.inputs;
  size_t limit = 1 << 20;
  std::vector<std::string> names;
  for (const auto& [name, tensor, slots] : ports) {
    limit += 16 * tensor.elements() + 1024;
    names.push_back(fmt::format("'{}' ({} {})", printable(name),
                                graph::type_text(graph::type_of(tensor.element)),
                                shape_text(tensor.shape)));
  }
  const std::string wanted = ports.empty() ? "none" : join(names, ", ");
  if (file.empty() && !ports.empty()) reject("--inputs is required: a .npz file with {}", wanted);
  std::map<std::string, Array> given;
  // A file of larger arrays is still read, so that the message can give their shapes.
  limit = std::max<size_t>(limit, 256 << 20);
  if (!file.empty()) given = parse_npz(read_file(file, limit), file, limit);
  for (const auto& [name, array] : given) {
    if (std::ranges::count(ports, name, &graph::Port::name) == 0)
      reject("{} has '{}', but the model's inputs are: {}", file.string(), printable(name), wanted);
  }
  std::vector<Shape> shapes;
  for (const graph::Port& port : ports) {
    if (!given.contains(port.name))
      reject("{} lacks '{}'; the model's inputs are: {}", file.string(), printable(port.name),
             wanted);
    shapes.push_back(given.at(port.name).shape);
  }
  GivenInputs inputs{.sizes = model.sizes_for(shapes)};
  for (const auto& [name, tensor, slots] : model.at(ports, inputs.sizes)) {
    const std::string source = fmt::format("'{}' in {}", printable(name), file.string());
    const Array& array = given.at(name);
    if (without_leading_ones(array.shape) != without_leading_ones(tensor.shape))
      reject("{} has the shape {}, but the model takes {}", source, shape_text(array.shape),
             shape_text(tensor.shape));
    inputs.arrays.push_back(converted(array, tensor, source));
  }
  return inputs;
}

void write_arrays(const std::vector<graph::Port>& ports, const Arrays& arrays, const Path& file) {
  std::map<std::string, std::string> files;
  for (size_t i = 0; i < ports.size(); ++i)
    files[ports[i].name] = to_npy(ports[i].tensor, arrays[i]);
  write_file(file, to_npz(files));
}

Arrays seeded_arrays(const std::vector<graph::Port>& ports, Integers integers) {
  std::mt19937_64 random(ports.size());
  Arrays arrays;
  for (const auto& [name, tensor, slots] : ports) {
    Values values(tensor.elements());
    for (double& value : values) {
      const double fraction = draw_fraction(random);
      if (is_float(tensor.element)) {
        value = std::sqrt(-2 * std::log1p(-fraction)) *
                std::cos(2 * std::numbers::pi * draw_fraction(random));
      } else if (is_eight_bit(tensor.element) && integers == Integers::zeros_and_ones) {
        value = limits_of(tensor.element).least + 255 * fraction;
      } else {
        value =
            integers == Integers::ones || (integers == Integers::zeros_and_ones && fraction < 0.8)
                ? 1
                : 0;
      }
    }
    arrays.push_back(encode(tensor, values));
  }
  return arrays;
}

double error_against(const std::vector<graph::Port>& ports, const Arrays& outputs,
                     const std::vector<Values>& reference) {
  double worst = 0;
  for (size_t port = 0; port < ports.size(); ++port) {
    const Values values = decode(ports[port].tensor, outputs[port]);
    double largest = 0;
    double gap = 0;
    for (size_t i = 0; i < values.size(); ++i) {
      const double expected = reference[port][i];
      if (std::isfinite(expected)) largest = std::max(largest, std::abs(expected));
      if (values[i] == expected || (std::isnan(values[i]) && std::isnan(expected))) continue;
      gap = std::isfinite(values[i] - expected) ? std::max(gap, std::abs(values[i] - expected))
                                                : HUGE_VAL;
    }
    worst = std::max(worst, largest > 0 ? gap / largest : gap);
  }
  return worst;
}

}  // namespace hone
