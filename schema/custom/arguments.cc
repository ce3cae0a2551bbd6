// A T1 document's Arguments and ReferenceArguments.
#include <algorithm>

#include "base/base64.h"
#include "schema/custom/sections.h"
#include "schema/workload_rules.h"

namespace hone::custom {
namespace {

class Reader {
 public:
  Reader(BackendId backend, const Definition& definition)
      : backend_(backend), names_(variables_of(definition)), values_{definition.problem_size} {
    // All configs share the arguments, so here a knob stands for the list of its values.
    for (const Parameter& knob : definition.knobs) values_.push_back(list_of(knob.values));
  }

  Argument argument(const Field& field, size_t position) const {
    const std::optional<Field> label = field.find("Name");
    Argument argument{label ? label->identifier() : fmt::format("argument{}", position),
                      field.at("MemoryType").word<Memory>()};
    read_type(field, argument);
    check_memory(field, argument);
    if (argument.memory == Memory::local) {
      argument.local_size = field.at("Size").expression(names_);
      return argument;
    }
    if (argument.is_array()) {
      const int64_t most = kMaxTensorBytes / argument.type.bytes / argument.lanes;
      argument.count =
          argument.lanes * field.at("Size").expression(names_).integer(values_, 1, most);
      read_access(field, argument);
    }
    argument.role = argument_role(position, argument.access != Access::read);
    argument.fill = fill(field, argument, position);
    if (argument.is_array() && argument.access == Access::read && !field.find("FillType") &&
        !field.find("FillValue"))
      field.refuse("a ReadOnly array needs a FillType");
    return argument;
  }

  Expected expected(const Field& field, const Argument& target, size_t position,
                    bool has_trusted) const {
    Expected expected{fill(field, target, position)};
    if (!field.find("FillType")) {
      if (!has_trusted || field.find("FillValue")) field.refuse("it has no FillType");
      expected.fill.reset();
    }
    if (const auto method = field.find("ValidationMethod"))
      expected.comparison = method->word<Comparison>();
    if (const auto threshold = field.find("ValidationThreshold")) {
      if (!threshold->json().is_number() || threshold->json() < 0)
        threshold->refuse("this must be a number, and not negative");
      expected.threshold = threshold->json().get<double>();
    }
    return expected;
  }

 private:
  void read_type(const Field& field, Argument& argument) const {
    const Field type = field.at("Type");
    if (type.text() == "custom") {
      argument.type = {NumberType::Kind::unsigned_integer, 1};
      argument.lanes = field.at("TypeSize").expression(names_).integer(values_, 1, 1 << 16);
      return;
    }
    const auto known = type_named(type.text());
    if (!known) {
      type.refuse("'{}' is not one of T1's types, such as int32, uint8, half, float or double2",
                  printable(type.text()));
    }
    std::tie(argument.type, argument.lanes) = *known;
  }

  void check_memory(const Field& field, const Argument& argument) const {
    if (argument.memory == Memory::scalar && argument.lanes > 1)
      field.at("Type").refuse("a Scalar is one number; pass more as a Vector");
    if (argument.memory == Memory::local && backend_ != BackendId::opencl)
      field.at("MemoryType").refuse("Local is for OpenCL; CUDA has SharedMemory");
    if (argument.memory == Memory::symbol && backend_ != BackendId::cuda)
      field.at("MemoryType").refuse("Symbol is for CUDA");
  }

  void read_access(const Field& field, Argument& argument) const {
    const bool is_constant =
        argument.memory == Memory::symbol || field.text("MemType", "") == "Constant";
    const std::optional<Field> access = field.find("AccessType");
    const Access unsaid = is_constant ? Access::read : Access::update;
    argument.access = access ? access->word<Access>() : unsaid;
    argument.fills_symbol = is_constant && backend_ == BackendId::cuda;
    if (is_constant && argument.access != Access::read)
      field.refuse("constant memory must be ReadOnly");
    const std::optional<Field> output = field.find("Output");
    argument.is_compared = output ? output->value().is_true() : argument.access != Access::read;
    if (argument.is_compared && argument.access == Access::read)
      field.refuse("an Output cannot be ReadOnly");
  }

  Fill fill(const Field& field, const Argument& argument, size_t position) const {
    Fill fill{.seed = position};
    if (const auto type = field.find("FillType")) fill.type = type->word<FillType>();
    if (const auto seed = field.find("RandomSeed"))
      fill.seed = seed->expression(names_).integer(values_, INT64_MIN, INT64_MAX);
    if (!field.find("FillType") && (field.find("DataSource") || field.find("Data")))
      field.refuse(
          "its data needs a FillType: BinaryRaw for a file, or Generator for an expression");
    if (fill.type == FillType::generator) {
      fill.generator = field.at("DataSource").expression({names_[0], "i"});
    } else if (fill.type == FillType::data) {
      fill.data = data(field, argument);
    } else if (const auto value = field.find("FillValue")) {
      fill.value = value->expression(names_).evaluate(values_);
      try {
        bits_of(argument.type, fill.value);
      } catch (const Error& error) {
        value->refuse("{}", error.what());
      }
    } else if (fill.type == FillType::random) {
      fill.value = {argument.type.kind == NumberType::Kind::real || field.text("Type", "") == "bool"
                        ? 1
                        : 100};
    } else if (argument.memory == Memory::scalar) {
      field.refuse("a Scalar needs a FillValue");
    }
    return fill;
  }

  static std::string data(const Field& field, const Argument& argument) {
    std::optional<std::string> bytes = from_base64(field.at("Data").text());
    if (!bytes) field.at("Data").refuse("this is not base64");
    if (std::ssize(*bytes) != argument.bytes()) {
      field.refuse("its data has {} bytes, but the Size and Type of {} make {}", bytes->size(),
                   argument.name, argument.bytes());
    }
    return std::move(*bytes);
  }

  BackendId backend_;
  std::vector<std::string> names_;
  List values_;
};

// Or a config that spoils another output would pass as verified. Files leave AccessType out of
// their inputs too, so only what they call written counts.
void require_all_references(const Field& kernel, const std::vector<Argument>& arguments) {
  if (kernel.items("ReferenceArguments", kMostArguments).empty()) return;
  size_t position = 0;
  for (const Field& field : kernel.items("Arguments", kMostArguments)) {
    const Argument& argument = arguments[position++];
    if (argument.is_compared && !argument.expected &&
        (field.find("AccessType") || field.find("Output"))) {
      field.refuse(
          "{} is written, but has no reference; give it one, add a ReferenceConfig, or mark it "
          "with \"Output\": 0",
          argument.name);
    }
  }
}

}  // namespace

void read_arguments(const Field& kernel, BackendId backend, Definition& definition) {
  const Reader reader(backend, definition);
  std::vector<Argument>& arguments = definition.arguments;
  int64_t bytes = 0;
  for (const Field& field : kernel.items("Arguments", kMostArguments)) {
    Argument argument = reader.argument(field, arguments.size());
    if (std::ranges::count(arguments, argument.name, &Argument::name) > 0)
      field.refuse("the name {} is taken", argument.name);
    if ((bytes += argument.bytes()) > kMaxTensorBytes)
      field.refuse("the arguments take more than {} GiB", kMaxTensorBytes >> 30);
    arguments.push_back(std::move(argument));
  }
  if (std::ranges::none_of(arguments, &Argument::is_array))
    kernel.refuse("it has no Vector among its Arguments");
  for (const Field& field : kernel.items("ReferenceArguments", kMostArguments)) {
    const Field named = field.at("TargetName");
    const auto target = std::ranges::find(arguments, named.text(), &Argument::name);
    if (target == arguments.end() || target->access == Access::read)
      named.refuse("the kernel writes no argument '{}'", printable(named.text()));
    if (target->expected) named.refuse("{} has a reference already", target->name);
    target->expected =
        reader.expected(field, *target, target - arguments.begin(), definition.trusted.has_value());
    target->is_compared = true;
  }
  if (!definition.trusted) require_all_references(kernel, arguments);
  if (definition.trusted && std::ranges::none_of(arguments, &Argument::is_compared))
    kernel.at("ReferenceConfig").refuse("the kernel has no output to compare");
}

}  // namespace hone::custom
