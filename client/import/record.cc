#include "client/import/record.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "schema/workload_text.h"

namespace hone {
namespace {

bool has_spaced_numbers(std::string_view text) {
  const std::vector<std::string> words = split_words(text);
  const auto are_numbers = [](const std::string& a, const std::string& b) {
    return std::isdigit(static_cast<unsigned char>(a.back())) != 0 &&
           std::isdigit(static_cast<unsigned char>(b.front())) != 0;
  };
  return std::ranges::adjacent_find(words, are_numbers) != words.end();
}

// Python prints sizes as "(3, 5)", "[3, 5]" or "(3,)".
std::string without_brackets(std::string_view value) {
  const bool is_sequence = (value.starts_with('(') && value.ends_with(')')) ||
                           (value.starts_with('[') && value.ends_with(']'));
  if (!is_sequence) return std::string(value);
  std::vector<std::string> sizes = split(value.substr(1, value.size() - 2), ',');
  if (sizes.size() == 2 && trim(sizes[1]).empty()) sizes.pop_back();
  return join(sizes, "x");
}

}  // namespace

std::string usual_name(std::string_view field) {
  static const std::map<std::string, std::string> aliases = {{"d", "in_d"},
                                                             {"h", "in_h"},
                                                             {"w", "in_w"},
                                                             {"depth", "in_d"},
                                                             {"height", "in_h"},
                                                             {"width", "in_w"},
                                                             {"type", "op"},
                                                             {"operator", "op"},
                                                             {"group", "groups"},
                                                             {"transa", "trans_a"},
                                                             {"transb", "trans_b"},
                                                             // These are DeepBench's.
                                                             {"r", "filter_h"},
                                                             {"s", "filter_w"},
                                                             {"filter_h(r)", "filter_h"},
                                                             {"filter_w(s)", "filter_w"},
                                                             {"hstride", "stride_h"},
                                                             {"wstride", "stride_w"},
                                                             {"vertical_stride", "stride_h"},
                                                             {"horizontal_stride", "stride_w"},
                                                             {"a_t", "trans_a"},
                                                             {"b_t", "trans_b"},
                                                             {"a_transpose", "trans_a"},
                                                             {"b_transpose", "trans_b"},
                                                             // These are PyTorch's.
                                                             {"in_channels", "c"},
                                                             {"out_channels", "k"},
                                                             {"input_size", "in"},
                                                             {"kernel_size", "filter"},
                                                             {"kernel_d", "filter_d"},
                                                             {"kernel_h", "filter_h"},
                                                             {"kernel_w", "filter_w"},
                                                             {"padding", "pad"},
                                                             {"padding_d", "pad_d"},
                                                             {"padding_h", "pad_h"},
                                                             {"padding_w", "pad_w"},
                                                             {"output_padding", "output_pad"}};
  std::string name = to_lower(trim(field));
  std::ranges::replace_if(
      name, [](char letter) { return letter == ' ' || letter == '-'; }, '_');
  return aliases.contains(name) ? aliases.at(name) : name;
}

bool is_label(std::string_view field) {
  // pandas gives the last name to an index that it wrote and then read as a column.
  static const std::set<std::string> labels = {
      "#",       "comment", "comments", "remark", "remarks", "description",
      "id",      "index",   "layer",    "macs",   "model",   "name",
      "network", "nodes",   "note",     "notes",  "set",     "unnamed:_0"};
  return labels.contains(usual_name(field));
}

std::string usual_value(std::string_view text) {
  std::string value = to_lower(text);
  std::erase(value, ' ');
  double number = 0;
  if (value.find("e+") != std::string::npos &&
      std::from_chars(value.data(), value.data() + value.size(), number).ptr ==
          value.data() + value.size())
    value = fmt::format("{}", number);
  const size_t point = value.find_first_of(".,");
  // Three zeros could be thousands.
  const bool is_whole = point != std::string::npos && value.size() - point != 4 &&
                        value.find_first_not_of('0', point + 1) == std::string::npos;
  return is_whole ? value.substr(0, point) : value;
}

void Record::add(std::string_view field, std::string_view value) {
  if (is_label(field)) {
    if (usual_value(value) == "total") reject("this is a row of totals, and no workload");
    return;
  }
  if (trim(value).empty()) return;
  const std::string name = usual_name(field);
  if (name.empty()) reject("the value '{}' is in a column with no name", printable(value));
  if (value.find('#') != std::string_view::npos || name.find('#') != std::string::npos)
    reject("{} has the value '{}'; a '#' belongs only in a label", printable(name),
           printable(value));
  if (name == "workload") return put(name, std::string(value));
  const std::string sizes = without_brackets(value);
  if (has_spaced_numbers(sizes) || (name.ends_with("pad") && sizes.find(',') != std::string::npos))
    reject("{} has the value '{}'; join several sizes with x", printable(name), printable(value));
  put(name, usual_value(sizes));
}

CountedWorkload Record::workload() && {
  std::string text = take("workload").value_or("");
  if (text.empty()) text = take_operator();
  take_pytorch_arguments(to_lower(trim(text)).starts_with("gemm"));
  const std::string axes = axes_of_input();
  for (const char* key : {"in", "filter"}) text += joined_axes(key, axes, nullptr);
  for (const char* key : {"stride", "dilation"}) text += joined_axes(key, axes, "1");
  for (const char* key : {"pad", "output_pad"}) text += joined_axes(key, axes, "0");
  if (take_flag("trans_a")) text += " a=km";
  if (take_flag("trans_b")) text += " b=nk";
  for (const auto& [name, value] : fields_) text += fmt::format(" {}={}", name, value);
  return parse_counted_workload(text);
}

void Record::put(const std::string& name, std::string value) {
  if (!fields_.emplace(name, std::move(value)).second) reject("{} is given twice", printable(name));
}

std::optional<std::string> Record::take(const std::string& name) {
  auto field = fields_.extract(name);
  return field ? std::optional(std::move(field.mapped())) : std::nullopt;
}

void Record::rename(const std::string& from, const std::string& to) {
  if (std::optional<std::string> value = take(from)) put(to, std::move(*value));
}

bool Record::take_flag(const std::string& name) {
  const std::string value = take(name).value_or("0");
  for (const char* yes : {"1", "true", "yes", "t"}) {
    if (value == yes) return true;
  }
  for (const char* no : {"0", "false", "no", "n"}) {
    if (value == no) return false;
  }
  reject("{} must be 0 or 1, not '{}'", name, printable(value));
}

std::string Record::take_operator() {
  // An entry with none of a convolution's sizes is taken for a GEMM, so that the right key is
  // missed.
  const bool is_gemm =
      fields_.contains("m") || fields_.contains("in_features") ||
      !(fields_.contains("c") || fields_.contains("in") || fields_.contains("in_w"));
  const bool is_transposed = take_flag("transposed");
  std::string op = take("op").value_or(is_gemm ? "gemm" : "conv");
  if (op == "linear") op = "gemm";
  // The names of PyTorch's modules state a rank, which the input must have.
  for (const size_t rank : {1, 2, 3}) {
    const bool is_conv = op == fmt::format("conv{}d", rank);
    if (!is_conv && op != fmt::format("convtranspose{}d", rank)) continue;
    if (axes_of_input().size() != rank) reject("{} needs an input of {} sizes", op, rank);
    op = is_conv ? "conv" : "deconv";
  }
  if (is_transposed && op == "gemm")
    reject("transposed is for convolutions; a GEMM has trans_a and trans_b");
  return is_transposed && op == "conv" ? "deconv" : op;
}

// Takes those of PyTorch's arguments that are more than another name for a key.
void Record::take_pytorch_arguments(bool is_gemm) {
  if (is_gemm && fields_.contains("in_features")) {
    rename("in_features", "k");
    rename("out_features", "n");
    rename("batch_size", "m");
    if (!fields_.contains("b")) fields_.emplace("trans_b", "1");
  }
  rename("batch_size", is_gemm ? "batch" : "n");
  if (const std::string mode = take("padding_mode").value_or("zeros"); mode != "zeros")
    reject("padding_mode is '{}', but Hone pads only with zeros", printable(mode));
  if (!fields_.contains("bias")) return;
  const std::string epilogue = take("epilogue").value_or("none");
  const bool has_bias = take_flag("bias");
  if (!has_bias && epilogue.starts_with("bias")) reject("bias is off, but the epilogue has one");
  if (has_bias && !epilogue.starts_with("bias"))
    return put("epilogue", epilogue == "none" ? "bias" : "bias+" + epilogue);
  if (epilogue != "none") put("epilogue", epilogue);
}

// The last one to three of "dhw".
std::string Record::axes_of_input() const {
  size_t rank = fields_.contains("in_d") ? 3 : fields_.contains("in_h") ? 2 : 1;
  if (fields_.contains("in")) rank = std::min<size_t>(3, split(fields_.at("in"), 'x').size());
  return std::string("dhw").substr(3 - rank);
}

// As " stride=2x1", from stride_h and stride_w. Empty if no axis has a field.
std::string Record::joined_axes(const std::string& key, const std::string& axes,
                                const char* fallback) {
  bool any = false;
  for (const char axis : {'d', 'h', 'w'}) {
    if (!fields_.contains(key + "_" + axis)) continue;
    if (axes.find(axis) == std::string::npos)
      reject("{}_{} is for an axis that the input's columns lack", key, axis);
    any = true;
  }
  if (!any) return "";
  std::vector<std::string> sizes;
  for (const char axis : axes) {
    const std::optional<std::string> size = take(key + "_" + axis);
    if (!size && fallback == nullptr) reject("{}_{} has no value", key, axis);
    sizes.push_back(size ? *size : fallback);
  }
  return fmt::format(" {}={}", key, join(sizes, "x"));
}

}  // namespace hone
