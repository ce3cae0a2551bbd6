#include "client/run/tensor_files.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "client/import/npz.h"
#include "kernels/runtime/refusals.h"
#include "schema/ops/operator.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

std::string flag_of(Role role) { return role == Role::residual ? "--add" : "--" + name(role); }

// MXNet's fully connected layer flattens all axes of its data but the first, or all but the last.
bool flattens_to(const Shape& shape, const Tensor& matrix) {
  return shape.size() > 2 && matrix.shape.size() == 2 &&
         Tensor{.shape = shape}.elements() == matrix.elements() &&
         (shape.front() == matrix.shape.front() || shape.back() == matrix.shape.back());
}

Bytes read_tensor(const Workload& workload, const Tensor& tensor, const Path& path) {
  const Array array = parse_npy(read_file(path, 2 * kMaxTensorBytes), path);
  const std::string source = fmt::format("{} {}", flag_of(tensor.role), path.string());
  const bool flattened = workload.quant == Quant::minmax && tensor.role == Role::input &&
                         tensor.bit_axis + 1 == tensor.shape.size() &&
                         flattens_to(array.shape, tensor);
  if (!flattened && without_leading_ones(array.shape) != without_leading_ones(tensor.shape)) {
    reject("{} has the shape {}, but '{}' needs {}{}", source, shape_text(array.shape),
           to_text(workload), shape_text(tensor.shape),
           tensor.element == Element::b1 ? ", with one 0 or 1 for each bit" : "");
  }
  return converted(array, tensor, source);
}

bool is_scale(Role role) { return name(role).ends_with("_scale"); }

// A zero point is 0, and a residual is quantised like the output, unless the file says otherwise.
void add_defaults(const std::vector<Tensor>& wanted, std::map<std::string, Array>& arrays) {
  const bool like_output = !arrays.contains("add_scale") && !arrays.contains("add_zero_point");
  for (const Tensor& tensor : wanted) {
    const std::string key = name(tensor.role);
    const auto output =
        like_output && key.starts_with("add_") ? arrays.find("y_" + key.substr(4)) : arrays.end();
    if (output != arrays.end()) arrays.emplace(key, output->second);
    if (key.ends_with("_zero_point")) arrays.emplace(key, Array{.values = {0}});
  }
}

void read_quantisation(const Workload& workload, const Path& path, TensorBytes& tensors) {
  std::vector<Tensor> wanted = tensors_of(workload);
  std::erase_if(wanted, [](const Tensor& each) {
    return !is_quantisation(each.role) || each.use == Use::output;
  });
  std::vector<std::string> keys(wanted.size());
  std::transform(wanted.begin(), wanted.end(), keys.begin(),
                 [](const Tensor& each) { return name(each.role); });
  if (wanted.empty() && path.empty()) return;
  if (wanted.empty()) reject("--quant was given, but the workload has quant=none");
  // Weights in blocks have no defaults, and their scales may be zero or negative.
  const bool has_blocks = workload.op().product() == nullptr;
  if (path.empty() && (workload.has_scales() || workload.quant == Quant::minmax || has_blocks))
    reject("this workload needs --quant, a .npz file with {}", join(keys, ", "));

  size_t limit = 1 << 20;
  for (const Tensor& tensor : wanted) limit += 16 * tensor.elements();
  std::map<std::string, Array> arrays;
  if (!path.empty()) arrays = parse_npz(read_file(path, limit), path, limit);
  for (const auto& [key, array] : arrays) {
    if (std::count(keys.begin(), keys.end(), key) > 0) continue;
    reject("{} has '{}', which '{}' does not use; it takes {}", path.string(), key,
           to_text(workload), join(keys, ", "));
  }
  if (!has_blocks) add_defaults(wanted, arrays);
  for (const Tensor& tensor : wanted) {
    const std::string key = name(tensor.role);
    if (!arrays.contains(key))
      reject("{} lacks {}; this workload takes {}", path.string(), key, join(keys, ", "));
    const std::string source = fmt::format("{} in {}", key, path.string());
    Array array = arrays.at(key);
    if (array.values.size() == 1) array.values = Values(tensor.elements(), array.values[0]);
    if (has_blocks && std::ssize(array.values) != tensor.elements())
      reject("{} has the shape {}, but '{}' needs {}", source, shape_text(array.shape),
             to_text(workload), shape_text(tensor.shape));
    if (std::ssize(array.values) != tensor.elements()) {
      reject("{} has {} values, but quant={} takes {}", source, array.values.size(),
             name(workload.quant),
             tensor.shape.empty() ? "one"
                                  : fmt::format("one for each of {} channels", tensor.elements()));
    }
    if (has_blocks && array.shape.size() > 1 &&
        without_leading_ones(array.shape) != without_leading_ones(tensor.shape))
      reject("{} has the shape {}, but must be {} or flat", source, shape_text(array.shape),
             shape_text(tensor.shape));
    const bool is_positive = is_scale(tensor.role) && !has_blocks;
    for (const double value : array.values) {
      if (std::isfinite(value) && (!is_positive || static_cast<float>(value) > 0)) continue;
      reject("{} is {}, but must be a {} number", source, value,
             is_positive ? "positive" : "finite");
    }
    tensors[tensor.role] = converted(array, tensor, source);
  }
}

}  // namespace

Shape sizes_in_files(const Workload& workload, const std::map<Role, Path>& paths) {
  return SizeReader(workload).sizes([&](Role role) {
    if (!paths.contains(role) || paths.at(role).empty())
      reject("this workload needs {}", flag_of(role));
    if (!std::filesystem::is_regular_file(paths.at(role)) &&
        std::filesystem::exists(paths.at(role)))
      reject("with a range, {} is read twice, and so must be a file", flag_of(role));
    return parse_npy(read_file(paths.at(role), 2 * kMaxTensorBytes), paths.at(role)).shape;
  });
}

Shape without_leading_ones(Shape shape) {
  shape.erase(shape.begin(),
              std::find_if(shape.begin(), shape.end(), [](int64_t size) { return size != 1; }));
  return shape;
}

Bytes converted(const Array& array, const Tensor& tensor, const std::string& source) {
  if (tensor.element == Element::bf16 && array.type.ends_with("int16")) {
    reject("{} holds {}; if those are the bits of bf16, save them as .view('V2')", source,
           array.type);
  }
  for (size_t i = 0; i < array.values.size(); ++i) {
    const double value = array.values[i];
    if (tensor.element == Element::s64 && std::abs(value) >= kLargestExactInteger)
      reject("{} has {} at element {}, and a file's integers must be below 2^53", source, value, i);
    const double nearest = nearest_in(tensor.element, value);
    if (is_float(tensor.element) ? std::isfinite(nearest) == std::isfinite(value)
                                 : nearest == value)
      continue;
    const auto [least, most] = limits_of(tensor.element);
    reject("{} has {} at element {}, but {} holds {} from {:.10g} to {:.10g}", source, value, i,
           name(tensor.element), is_float(tensor.element) ? "numbers" : "whole numbers", least,
           most);
  }
  return encode(tensor, array.values);
}

TensorBytes read_tensors(const Workload& workload, std::map<Role, Path> paths, const Path& quant) {
  TensorBytes tensors;
  for (const Tensor& tensor : tensors_of(workload)) {
    if (is_quantisation(tensor.role)) continue;
    if (!paths.contains(tensor.role))
      reject("`hone run` has no option for the operand {} of '{}'; libhone runs it",
             name(tensor.role), to_text(workload));
    const Path path = std::exchange(paths[tensor.role], {});
    if (path.empty())
      reject("this workload needs {}, of shape {}", flag_of(tensor.role), shape_text(tensor.shape));
    if (tensor.use != Use::output) tensors[tensor.role] = read_tensor(workload, tensor, path);
  }
  for (const auto& [role, path] : paths) {
    if (!path.empty())
      reject("{} was given, but the workload{} does not use it", flag_of(role),
             workload.op().product() != nullptr ? "'s epilogue" : "");
  }
  read_quantisation(workload, quant, tensors);
  Addresses addresses;
  for (auto& [role, bytes] : tensors) addresses.set(role, bytes.data());
  require_exact_results(workload, addresses);
  return tensors;
}

}  // namespace hone
