#include "schema/ops/gemm.h"

#include "schema/ops/product/windows.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr std::array<std::pair<const char*, Shape Gemm::*>, 3> kPitches = {
    {{"in_pitch", &Gemm::in_pitch},
     {"weights_pitch", &Gemm::weights_pitch},
     {"out_pitch", &Gemm::out_pitch}}};

void check_pitches(const Workload& workload) {
  const auto& gemm = workload.get<Gemm>();
  for (const auto& [key, member] : kPitches) {
    const Shape& pitch = gemm.*member;
    if (pitch.empty()) continue;
    if (pitch.size() != (gemm.batch > 1 ? 2 : 1))
      reject("{} takes the distance of the rows, or with a batch MATRICESxROWS", key);
    for (const int64_t distance : pitch) check_range(key, distance, 1, kMaxSize);
    if (workload.dtype == DataType::b1 || workload.quant == Quant::minmax)
      reject("{} does not go with dtype=b1 or quant=minmax", key);
  }
  if (!gemm.in_pitch.empty() && gemm.a != StorageA::mk) reject("in_pitch is for a=mk");
  if (!gemm.weights_pitch.empty() && workload.weights != Weights::dynamic)
    reject("weights_pitch is for weights=dynamic");
}

Tensor with_pitches(Tensor tensor, Shape pitch) {
  if (pitch.empty()) return tensor;
  pitch.push_back(1);
  tensor.strides = std::move(pitch);
  return tensor;
}

class GemmOperator final : public ProductOperator {
 public:
  std::vector<std::string_view> words() const override { return {"gemm"}; }

  std::vector<std::string_view> ranged_keys() const override { return {"m", "batch"}; }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    Gemm& gemm = *attributes.as<Gemm>();
    return {{"m", &gemm.m, kPeriodOfTiles}, {"batch", &gemm.batch, kPeriodOfSamples}};
  }
  void tidy(Attributes& attributes) const override {
    Gemm& gemm = *attributes.as<Gemm>();
    for (const auto& [key, member] : kPitches) {
      if (gemm.batch == 1 && !(gemm.*member).empty()) gemm.*member = {(gemm.*member).back()};
    }
    gemm.drop_dense_pitches();
  }

  int64_t steps(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    return gemm.batch * gemm.m * gemm.n * gemm.k;
  }

  int64_t reduction_length(const Workload& workload) const override {
    return workload.get<Gemm>().k;
  }
  int64_t out_channels(const Workload& workload) const override { return workload.get<Gemm>().n; }

  // Each row is an image of one pixel.
  Windows windows(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    return {{.n = gemm.batch * gemm.m, .c = gemm.k, .k = gemm.n},
            gemm.batch,
            gemm.b == StorageB::nk,
            gemm.a == StorageA::km ? gemm.m : 1};
  }

 private:
  std::vector<std::string_view> own_keys() const override {
    return {"n", "k", "m", "batch", "a", "b", "in_pitch", "weights_pitch", "out_pitch"};
  }

  Attributes parse_attributes(const Fields& fields) const override {
    Gemm gemm{fields.number("m"),          fields.number("n"),         fields.number("k"),
              fields.number("batch", "1"), fields.word<StorageA>("a"), fields.word<StorageB>("b")};
    for (const auto& [key, member] : kPitches) gemm.*member = fields.numbers(key);
    // A pitch of the matrices that is dense for the most rows is not so for fewer.
    if (gemm.batch == 1 || !fields.least().contains("m")) gemm.drop_dense_pitches();
    return gemm;
  }

  std::string attributes_text(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    std::string text = "gemm";
    add_field(text, "m", gemm.m);
    add_field(text, "n", gemm.n);
    add_field(text, "k", gemm.k);
    add_field(text, "batch", gemm.batch, "1");
    add_field(text, "a", gemm.a);
    add_field(text, "b", gemm.b);
    for (const auto& [key, member] : kPitches) add_list(text, key, gemm.*member);
    return text;
  }

  void validate_attributes(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    check_range("m", gemm.m, 1, kMaxSize);
    check_range("n", gemm.n, 1, kMaxSize);
    check_range("k", gemm.k, 1, kMaxSize);
    check_range("batch", gemm.batch, 1, kMaxSize);
    check_pitches(workload);
  }

  double attributes_distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Gemm>();
    const auto& b = second.get<Gemm>();
    return doublings(a.m, b.m) + 2 * doublings(a.n, b.n) + doublings(a.k, b.k) +
           doublings(a.batch, b.batch) + unless(a.a == b.a, kDeepDifference) +
           unless(a.b == b.b && a.in_pitch == b.in_pitch && a.out_pitch == b.out_pitch,
                  kSlightDifference);
  }

  std::array<Tensor, 3> factors_and_output(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    const auto matrices = [&](Role role, Element element, int64_t other, bool is_k_last) {
      Tensor tensor{role, element, is_k_last ? Shape{other, gemm.k} : Shape{gemm.k, other}};
      if (gemm.batch > 1) tensor.shape.insert(tensor.shape.begin(), gemm.batch);
      tensor.bit_axis = tensor.shape.size() - (is_k_last ? 1 : 2);
      return tensor;
    };
    Tensor output{Role::output, workload.out, {gemm.m, gemm.n}, Use::output};
    if (gemm.batch > 1) output.shape.insert(output.shape.begin(), gemm.batch);
    return {
        with_pitches(matrices(Role::input, workload.dtype.input, gemm.m, gemm.a == StorageA::mk),
                     gemm.in_pitch),
        with_pitches(
            matrices(Role::weights, workload.dtype.weights, gemm.n, gemm.b == StorageB::nk),
            gemm.weights_pitch),
        with_pitches(output, gemm.out_pitch)};
  }

  // The limit on memory already bounds a GEMM's work.
  double rough_steps(const Workload& workload) const override {
    return static_cast<double>(steps(workload));
  }

  bool takes_ranges() const override { return true; }
};

}  // namespace

void Gemm::drop_dense_pitches() {
  const auto drop = [&](Shape& pitch, int64_t rows, int64_t columns) {
    if (pitch.size() != (batch > 1 ? 2 : 1) || pitch.back() != columns || columns < 1) return;
    if (batch == 1 || (pitch[0] % columns == 0 && pitch[0] / columns == rows)) pitch.clear();
  };
  drop(in_pitch, m, k);
  drop(weights_pitch, b == StorageB::nk ? n : k, b == StorageB::nk ? k : n);
  drop(out_pitch, m, n);
}

const Operator& Gemm::op() {
  static const GemmOperator gemm;
  return gemm;
}

}  // namespace hone
