#include "schema/ops/gemm.h"

#include "schema/ops/product/windows.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

class GemmOperator final : public ProductOperator {
 public:
  std::vector<std::string_view> words() const override { return {"gemm"}; }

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
    return {"n", "k", "m", "batch", "a", "b"};
  }

  Attributes parse_attributes(const Fields& fields) const override {
    return Gemm{fields.number("m"),         fields.number("n"),
                fields.number("k"),         fields.number("batch", "1"),
                fields.word<StorageA>("a"), fields.word<StorageB>("b")};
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
    return text;
  }

  void validate_attributes(const Workload& workload) const override {
    const auto& gemm = workload.get<Gemm>();
    check_range("m", gemm.m, 1, kMaxSize);
    check_range("n", gemm.n, 1, kMaxSize);
    check_range("k", gemm.k, 1, kMaxSize);
    check_range("batch", gemm.batch, 1, kMaxSize);
  }

  double attributes_distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<Gemm>();
    const auto& b = second.get<Gemm>();
    return doublings(a.m, b.m) + 2 * doublings(a.n, b.n) + doublings(a.k, b.k) +
           doublings(a.batch, b.batch) + unless(a.a == b.a, kDeepDifference) +
           unless(a.b == b.b, kSlightDifference);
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
    return {matrices(Role::input, workload.dtype.input, gemm.m, gemm.a == StorageA::mk),
            matrices(Role::weights, workload.dtype.weights, gemm.n, gemm.b == StorageB::nk),
            output};
  }

  // The limit on memory already bounds a GEMM's work.
  double rough_steps(const Workload& workload) const override {
    return static_cast<double>(steps(workload));
  }

  bool takes_ranges() const override { return true; }
};

}  // namespace

const Operator& Gemm::op() {
  static const GemmOperator gemm;
  return gemm;
}

}  // namespace hone
