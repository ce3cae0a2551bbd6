#include "schema/ops/attention.h"

#include <algorithm>

#include "schema/ops/attention/parts.h"
#include "schema/ops/fields.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr int64_t kMostHeadSize = 4096;
// A block of queries has up to four vectors of sixteen.
constexpr int64_t kPeriodOfQueries = 65;
// A larger workload's second reference would hold up its first trial by seconds.
constexpr int64_t kMostStepsForASecondSet = int64_t{1} << 29;
constexpr std::string_view kMaskAxisLetters = "bhq";
constexpr auto kAttentionPitchKeys = words("query_pitch", "key_pitch", "value_pitch", "out_pitch");

void parse_mask(const Fields& fields, Attention& attention) {
  std::vector<std::string> parts = split(fields.text("mask", "none"), '+');
  attention.is_causal = std::erase(parts, "causal") > 0;
  const auto kinds = names_of(Mask{});
  if (parts.size() > 1 || (!parts.empty() && std::ranges::count(kinds, parts[0]) == 0)) {
    reject("mask={} is not none, causal, bool, inverse, float, or causal+ one of the last three",
           printable(fields.text("mask")));
  }
  if (!parts.empty()) attention.mask = parse_enum<Mask>("mask", parts[0]);
  if (!fields.has("mask_axes")) return;
  if (attention.mask == Mask::none)
    reject("mask_axes is for a mask that is bool, inverse or float");
  const std::string letters = fields.text("mask_axes");
  if (letters != "none" && letters.find_first_not_of(kMaskAxisLetters) != std::string::npos)
    reject("mask_axes={} is not none, or some of the letters b, h and q", printable(letters));
  for (size_t axis = 0; axis < kMaskAxisLetters.size(); ++axis)
    attention.mask_axes[axis] = letters.find(kMaskAxisLetters[axis]) != std::string::npos;
}

void add_mask_fields(std::string& text, const Attention& attention) {
  std::vector<std::string> parts;
  if (attention.is_causal) parts.emplace_back("causal");
  if (attention.mask != Mask::none) parts.push_back(name(attention.mask));
  add_field(text, "mask", join(parts, "+"));
  std::string letters;
  for (size_t axis = 0; axis < kMaskAxisLetters.size(); ++axis) {
    if (attention.mask_axes[axis]) letters += kMaskAxisLetters[axis];
  }
  add_field(text, "mask_axes", letters.empty() ? "none" : letters, "bq");
}

class AttentionOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"attention"}; }
  std::vector<std::string_view> keys() const override {
    std::vector<std::string_view> all = {"batch", "heads",   "kv_heads",  "q",    "kv",
                                         "dim",   "mask",    "value_dim", "fill", "mask_axes",
                                         "scale", "softcap", "empty",     "dtype"};
    all.insert(all.end(), kAttentionPitchKeys.begin(), kAttentionPitchKeys.end());
    return all;
  }

  std::vector<std::string_view> ranged_keys() const override { return {"batch", "q", "kv"}; }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    Attention& own = *attributes.as<Attention>();
    return {{"batch", &own.batch, kPeriodOfSamples},
            {"q", &own.q, kPeriodOfQueries},
            {"kv", &own.kv, kPeriodOfTiles}};
  }

  Workload parse(const Fields& fields) const override {
    Attention own{.batch = fields.number("batch", "1"),
                  .heads = fields.number("heads", "1"),
                  .q = fields.number("q"),
                  .kv = fields.number("kv"),
                  .dim = fields.number("dim")};
    own.kv_heads = fields.has("kv_heads") ? fields.number("kv_heads") : own.heads;
    own.value_dim = fields.has("value_dim") ? fields.number("value_dim") : own.dim;
    own.scale = fields.real("scale", usual_scale(own.dim));
    own.softcap = fields.real("softcap", 0) + 0.0F;
    parse_mask(fields, own);
    own.fill = fields.real("fill", own.fill) + 0.0F;
    own.empty = fields.word<EmptyRows>("empty");
    for (size_t i = 0; i < own.pitches.size(); ++i)
      own.pitches[i] = fields.number(std::string(kAttentionPitchKeys[i]), "0");
    const auto element = fields.word<Element>("dtype");
    return {.attributes = own, .dtype = {element, element}, .out = element};
  }

  std::string text(const Workload& workload) const override {
    const auto& own = workload.get<Attention>();
    std::string text = "attention";
    const auto add_real = [&](const char* key, float value, float usual) {
      if (value != usual) add_field(text, key, fmt::format("{}", value));
    };
    add_field(text, "batch", own.batch, "1");
    add_field(text, "heads", own.heads, "1");
    add_field(text, "kv_heads", own.kv_heads, std::to_string(own.heads));
    add_field(text, "q", own.q);
    add_field(text, "kv", own.kv);
    add_field(text, "dim", own.dim);
    add_field(text, "value_dim", own.value_dim, std::to_string(own.dim));
    add_real("scale", own.scale, usual_scale(own.dim));
    add_real("softcap", own.softcap, 0);
    add_mask_fields(text, own);
    add_real("fill", own.fill, -HUGE_VALF);
    add_field(text, "empty", own.empty);
    for (size_t i = 0; i < own.pitches.size(); ++i)
      add_field(text, kAttentionPitchKeys[i], own.pitches[i], "0");
    add_field(text, "dtype", workload.out);
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& own = workload.get<Attention>();
    check_range("batch", own.batch, 1, kMaxSize);
    check_range("heads", own.heads, 1, kMaxStep);
    check_range("kv_heads", own.kv_heads, 1, own.heads);
    check_range("q", own.q, 1, kMaxSize);
    check_range("kv", own.kv, 1, kMaxSize);
    check_range("dim", own.dim, 1, kMostHeadSize);
    check_range("value_dim", own.value_dim, 1, kMostHeadSize);
    if (own.heads % own.kv_heads != 0)
      reject("heads={} is not a multiple of kv_heads={}", own.heads, own.kv_heads);
    if (!is_float(workload.out))
      reject("dtype={} is not one of f32, f16, bf16, which attention takes", name(workload.out));
    if (!std::isnormal(own.scale)) reject("scale={} must be finite, and not 0", own.scale);
    if (own.softcap != 0 && (own.softcap < 0 || !std::isnormal(own.softcap)))
      reject("softcap={} must be positive and finite", own.softcap);
    if (own.fill != -HUGE_VALF && (!own.has_boolean_mask() || !std::isfinite(own.fill)))
      reject("fill takes a finite number, and is for a mask that is bool or inverse");
    for (size_t i = 0; i < own.pitches.size(); ++i) {
      const Shape shape = own.shape_of(Attention::kRoles[i]);
      if (own.pitches[i] != 0)
        check_range(kAttentionPitchKeys[i], own.pitches[i], shape[1] * shape[3], kMaxSize);
    }
    check_memory_and_work(workload, [&] {
      return static_cast<double>(own.batch * own.heads * own.q) *
             static_cast<double>(own.kv * (own.dim + own.value_dim));
    });
  }

  std::vector<Tensor> operands(const Workload& workload) const override {
    const auto& own = workload.get<Attention>();
    std::vector<Tensor> tensors;
    for (size_t i = 0; i < Attention::kRoles.size(); ++i) {
      const Role role = Attention::kRoles[i];
      if (role == Role::output && own.mask != Mask::none) {
        tensors.push_back({Role::mask, own.has_boolean_mask() ? Element::boolean : workload.out,
                           own.shape_of(Role::mask)});
      }
      Tensor& added = tensors.emplace_back(Tensor{role, workload.out, own.shape_of(role),
                                                  role == Role::output ? Use::output : Use::input});
      if (const int64_t pitch = own.pitches[i]; pitch != 0)
        added.strides = {added.shape[2] * pitch, added.shape[3], pitch, 1};
    }
    return tensors;
  }

  int64_t steps(const Workload& workload) const override {
    const auto& own = workload.get<Attention>();
    const int64_t diagonal = own.is_causal ? std::min(own.q, own.kv) : 0;
    const int64_t pairs =
        own.is_causal ? diagonal * own.kv - diagonal * (diagonal - 1) / 2 : own.q * own.kv;
    return own.batch * own.heads * pairs * (own.dim + own.value_dim);
  }
  bool multiplies() const override { return true; }

  double distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Attention>();
    const auto& b = second.get<Attention>();
    return doublings(a.q * a.group(), b.q * b.group()) + doublings(a.kv, b.kv) +
           2 * doublings(a.dim, b.dim) + doublings(a.value_dim, b.value_dim) +
           kSlightDifference * doublings(a.batch * a.heads, b.batch * b.heads) +
           unless(a.is_causal == b.is_causal, 1) +
           unless(a.mask == b.mask && a.pitches == b.pitches, kSlightDifference);
  }

  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const override {
    evaluate_attention(workload, inputs, take);
  }

  double allowed_roundings(const Workload&) const override { return 0; }
  bool bounds_each_output() const override { return true; }
  int test_sets(const Workload& workload) const override {
    return steps(workload) <= kMostStepsForASecondSet ? 2 : 1;
  }
  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const override {
    return attention_test_values(workload, set, seed);
  }
};

}  // namespace

const Operator& Attention::op() {
  static const AttentionOperator attention;
  return attention;
}

Shape Attention::shape_of(Role role) const {
  if (role == Role::mask)
    return {mask_axes[0] ? batch : 1, mask_axes[1] ? heads : 1, mask_axes[2] ? q : 1, kv};
  const bool is_cached = role == Role::key || role == Role::value;
  return {batch, is_cached ? kv_heads : heads, is_cached ? kv : q,
          role == Role::query || role == Role::key ? dim : value_dim};
}

}  // namespace hone
