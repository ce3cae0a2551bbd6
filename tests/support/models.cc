#include "tests/support/models.h"

#include <onnx/defs/parser.h>

#include <random>

#include "client/run/checked_kernel.h"
#include "kernels/cpu/host.h"
#include "kernels/space/catalog.h"

namespace hone::test {
namespace {

void add(const std::string& name, Initializer& given, std::mt19937& random,
         onnx::TensorProto& tensor) {
  using onnx::TensorProto;
  const std::map<Element, int> types = {
      {Element::f32, TensorProto::FLOAT},     {Element::f16, TensorProto::FLOAT16},
      {Element::bf16, TensorProto::BFLOAT16}, {Element::s32, TensorProto::INT32},
      {Element::s8, TensorProto::INT8},       {Element::u8, TensorProto::UINT8},
      {Element::s64, TensorProto::INT64}};
  tensor.set_name(name);
  tensor.set_data_type(types.at(given.element));
  tensor.mutable_dims()->Add(given.shape.begin(), given.shape.end());
  const Tensor layout{.element = given.element, .shape = given.shape};
  const Limits limits = is_float(given.element) ? Limits{0.5, 1.5} : limits_of(given.element);
  std::uniform_real_distribution<double> draw(limits.least, limits.most);
  while (std::ssize(given.values) < layout.elements())
    given.values.push_back(nearest_in(given.element, draw(random)));
  const Bytes bytes = encode(layout, given.values);
  if (given.file.empty()) return tensor.set_raw_data(bytes.data(), bytes.size());
  tensor.set_data_location(TensorProto::EXTERNAL);
  onnx::StringStringEntryProto& location = *tensor.add_external_data();
  location.set_key("location");
  location.set_value(given.file);
}

}  // namespace

std::string onnx_model(const std::string& graph, Initializers& initializers, int opset) {
  onnx::ModelProto model;
  const std::string text =
      fmt::format("<ir_version: 8, opset_import: [\"\" : {}]> test {}", opset, graph);
  const onnx::Common::Status status = onnx::OnnxParser::Parse(model, text.c_str());
  if (!status.IsOK()) fail("{}", status.ErrorMessage());
  std::mt19937 random(initializers.size());
  for (auto& [name, given] : initializers)
    add(name, given, random, *model.mutable_graph()->add_initializer());
  return model.SerializeAsString();
}

Values run_layer(const ModelLayer& layer, const std::map<std::string, Values>& inputs) {
  TensorValues values;
  for (const auto& [role, operand] : layer.operands) {
    if (role != Role::output)
      values[role] = operand.data ? operand.data() : inputs.at(operand.value);
  }
  const Problem problem{layer.workload, cpu::host_targets().at(0)};
  const Catalog catalog(problem.workload, problem.target);
  CompileCache cache;
  const CheckedKernel kernel(
      {.problem = problem,
       .kernel = {catalog.default_candidate(), catalog.generate(catalog.default_candidate())}},
      default_max_error(layer.workload.out), cache);
  return decode(tensor_of(layer.workload, Role::output),
                kernel.run(encode(layer.workload, values)).at(Role::output));
}

}  // namespace hone::test
