#include <algorithm>
#include <map>
#include <optional>

#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

enum class Operator { conv, deconv, gemm, kernel };
constexpr auto names_of(Operator) { return words("conv", "deconv", "gemm", "kernel"); }

std::vector<std::string_view> keys_of(Operator op) {
  if (op == Operator::kernel) return {"name", "language", "source", "size", "reference", "count"};
  std::vector<std::string_view> keys = {"n",     "k",    "weights",  "dtype", "out",
                                        "quant", "bits", "epilogue", "count"};
  if (op == Operator::gemm) {
    keys.insert(keys.end(), {"m", "batch", "a", "b"});
  } else {
    keys.insert(keys.end(), {"c", "groups", "in", "filter", "stride", "dilation", "pad",
                             "output_pad", "layout"});
  }
  return keys;
}

// The key=value words of one workload.
class Fields {
 public:
  Fields(Operator op, std::span<const std::string> pairs) : op_(op) {
    const std::vector<std::string_view> known = keys_of(op);
    for (const std::string& pair : pairs) {
      const size_t equals = pair.find('=');
      if (equals == std::string::npos || equals == 0 || equals + 1 == pair.size()) {
        reject("'{}' is not of the form key=value (no spaces round '=')", printable(pair));
      }
      const std::string key = pair.substr(0, equals);
      if (std::find(known.begin(), known.end(), key) == known.end()) {
        reject("unknown key '{}' for {}; the nearest known key is '{}'", printable(key), name(op),
               nearest_word(key, known));
      }
      if (!values_.emplace(key, pair.substr(equals + 1)).second) reject("{} is given twice", key);
    }
  }

  bool has(const std::string& key) const { return values_.contains(key); }

  // A key with no fallback is required.
  std::string text(const std::string& key, const char* fallback = nullptr) const {
    if (has(key)) return values_.at(key);
    if (fallback == nullptr) reject("{} needs the key {}", name(op_), key);
    return fallback;
  }

  int64_t number(const std::string& key, const char* fallback = nullptr) const {
    return number_in(key, text(key, fallback));
  }

  // `piece` is a part of the value of `key`.
  int64_t number_in(const std::string& key, const std::string& piece) const {
    if (const std::optional<int64_t> value = parse_integer(piece)) return *value;
    const bool digits =
        !piece.empty() && piece.find_first_not_of("0123456789") == std::string::npos;
    reject("{}={} {}", key, printable(text(key)),
           digits ? "overflows" : fmt::format("needs a whole number, not '{}'", printable(piece)));
  }

  // One piece for each axis; a single piece covers all.
  std::vector<std::string> per_axis(const std::string& key, size_t rank,
                                    const char* fallback = nullptr) const {
    std::vector<std::string> pieces = split(text(key, fallback), 'x');
    if (pieces.size() == 1) pieces.resize(rank, std::string(pieces[0]));
    if (pieces.size() != rank) {
      reject("{}={} has {} sizes, but in={} has {}", key, printable(text(key)), pieces.size(),
             text("in"), rank);
    }
    return pieces;
  }

  template <NamedEnum E>
  E word(const std::string& key, E fallback = E{}) const {
    return has(key) ? parse_enum<E>(key, text(key)) : fallback;
  }

 private:
  Operator op_;
  std::map<std::string, std::string> values_;
};

Layout parse_layout(const std::string& word) {
  if (word == "nwc" || word == "ndhwc") return Layout::nhwc;
  if (word == "ncw" || word == "ncdhw") return Layout::nchw;
  return parse_enum<Layout>("layout", word);
}

void parse_pad(const Fields& fields, Conv& conv) {
  const std::string pad = fields.text("pad", "valid");
  if (pad == "valid") return;
  if (pad == "same") return pad_to_same(conv);
  const std::vector<std::string> pieces = fields.per_axis("pad", conv.axes.size());
  for (size_t i = 0; i < pieces.size(); ++i) {
    const std::vector<std::string> sides = split(pieces[i], ':');
    if (sides.size() > 2) reject("pad={} has more than before:after on an axis", printable(pad));
    conv.axes[i].pad_before = fields.number_in("pad", sides.front());
    conv.axes[i].pad_after = fields.number_in("pad", sides.back());
  }
}

Conv parse_conv(const Fields& fields, bool transposed) {
  Conv conv{.transposed = transposed,
            .n = fields.number("n", "1"),
            .c = fields.number("c"),
            .k = fields.number("k"),
            .groups = fields.number("groups", "1"),
            .layout = parse_layout(fields.text("layout", "nhwc"))};
  const size_t rank = split(fields.text("in"), 'x').size();
  if (rank > 3) reject("in has {} sizes, but takes one to three", rank);
  conv.axes.resize(rank);
  const auto read = [&](const std::string& key, int64_t Axis::*member, const char* fallback) {
    const std::vector<std::string> pieces = fields.per_axis(key, rank, fallback);
    for (size_t i = 0; i < rank; ++i) conv.axes[i].*member = fields.number_in(key, pieces[i]);
  };
  read("in", &Axis::in, nullptr);
  read("filter", &Axis::filter, nullptr);
  read("stride", &Axis::stride, "1");
  read("dilation", &Axis::dilation, "1");
  read("output_pad", &Axis::output_pad, "0");
  parse_pad(fields, conv);
  return conv;
}

Gemm parse_gemm(const Fields& fields) {
  return {fields.number("m"),          fields.number("n"),         fields.number("k"),
          fields.number("batch", "1"), fields.word<StorageA>("a"), fields.word<StorageB>("b")};
}

Custom parse_custom(const Fields& fields) {
  const std::string language = fields.text("language");
  const auto* known = std::ranges::find(kLanguages, language);
  if (known == kLanguages.end())
    reject("language={} is not one of {}", printable(language),
           join({kLanguages.begin(), kLanguages.end()}, ", "));
  if (fields.text("reference", "none") != "none") reject("reference can only be none");
  Custom kernel{.name = fields.text("name"),
                .backend = static_cast<Backend>(known - kLanguages.begin()),
                .source = fields.text("source"),
                .has_reference = !fields.has("reference")};
  if (fields.has("size")) {
    for (const std::string& piece : split(fields.text("size"), 'x'))
      kernel.size.push_back(fields.number_in("size", piece));
  }
  return kernel;
}

Epilogue parse_epilogue(const std::string& text) {
  Epilogue epilogue;
  const std::vector<std::string> steps = split(text, '+');
  size_t next = 0;
  const auto take = [&](std::string_view step) {
    const bool found = next < steps.size() && steps[next] == step;
    if (found) ++next;
    return found;
  };
  epilogue.bias = take("bias");
  epilogue.add = take("add");
  const auto activations = names_of(Activation{});
  for (size_t i = 0; i < activations.size(); ++i) {
    if (!take(activations[i])) continue;
    epilogue.activation = static_cast<Activation>(i);
    break;
  }
  if (next < steps.size()) {
    reject("epilogue={} cannot have '{}' there: it takes bias, add and one of {}, in this order",
           printable(text), printable(steps[next]),
           join({activations.begin() + 1, activations.end()}, ", "));
  }
  return epilogue;
}

Operator parse_operator(const std::string& word) {
  const auto known = names_of(Operator{});
  if (std::find(known.begin(), known.end(), word) == known.end()) {
    reject("a workload starts with conv, deconv, gemm or kernel, not '{}'", printable(word));
  }
  return parse_enum<Operator>("operator", word);
}

}  // namespace

CountedWorkload parse_counted_workload(std::string_view text) {
  const std::vector<std::string> parts = split_words(to_lower(text.substr(0, text.find('#'))));
  if (parts.empty()) reject("the workload is empty");
  const Operator op = parse_operator(parts[0]);
  const Fields fields(op, std::span(parts).subspan(1));

  Workload workload;
  if (op == Operator::gemm) {
    workload.shape = parse_gemm(fields);
  } else if (op == Operator::kernel) {
    workload.shape = parse_custom(fields);
  } else {
    workload.shape = parse_conv(fields, op == Operator::deconv);
  }
  workload.weights = fields.word<Weights>("weights");
  workload.dtype = fields.word<DataType>("dtype");
  workload.out = fields.word("out", default_output(workload.dtype));
  workload.quant = fields.word<Quant>("quant");
  workload.bits = fields.word<Bits>("bits");
  workload.epilogue = parse_epilogue(fields.text("epilogue", "none"));
  if (fields.has("bits") && workload.dtype != DataType::b1) {
    reject("bits={} is for dtype=b1, not dtype={}", name(workload.bits), name(workload.dtype));
  }
  validate(workload);
  const int64_t count = fields.number("count", "1");
  validate_count(count);
  return {workload, count};
}

}  // namespace hone
