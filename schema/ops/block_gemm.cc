#include "schema/ops/block_gemm.h"

#include <algorithm>

#include "schema/ops/block_gemm/parts.h"
#include "schema/ops/gemm.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr int64_t kLeastWeightBlock = 16;
constexpr int64_t kMostWeightBlock = 512;  // A block's sum of integers is then exact as a float.
constexpr int64_t kMostMacsForASecondSet = int64_t{1} << 24;

class BlockGemmOperator final : public Operator {
 public:
  std::vector<std::string_view> words() const override { return {"gemm"}; }
  std::vector<std::string_view> keys() const override {
    return {"m", "n", "k", "dtype", "block", "quant", "scales", "zero_point", "epilogue", "b"};
  }
  bool is_meant_by(std::span<const std::string> pairs) const override {
    return std::ranges::any_of(pairs, [](const std::string& pair) {
      return pair.starts_with("dtype=f32i") || pair.starts_with("block=");
    });
  }
  std::string title() const override { return "a gemm with dtype=f32i4 or f32i8"; }

  std::vector<std::string_view> ranged_keys() const override { return {"m"}; }
  std::vector<Adjustable> adjustables(Attributes& attributes) const override {
    return {{"m", &attributes.as<BlockGemm>()->m, kPeriodOfTiles}};
  }

  Workload parse(const Fields& fields) const override {
    const std::string dtype = fields.text("dtype", "f32");
    if (dtype != "f32i4" && dtype != "f32i8")
      reject("weights in blocks have dtype=f32i4 or f32i8, not {}", printable(dtype));
    if (fields.word("b", StorageB::nk) != StorageB::nk)
      reject("with dtype={}, the weights are always stored as b=nk", dtype);
    BlockGemm gemm{.m = fields.number("m"),
                   .n = fields.number("n"),
                   .k = fields.number("k"),
                   .bits = dtype == "f32i4" ? 4 : 8,
                   .rounding = fields.word<Rounding>("quant"),
                   .scales = fields.word<Element>("scales"),
                   .zero_point = fields.word<ZeroPoint>("zero_point")};
    if (gemm.rounding == Rounding::tensor && fields.has("block"))
      reject("quant=dynamic_tensor has one scale for each column, and so no block");
    gemm.block = gemm.rounding == Rounding::tensor ? gemm.k : fields.number("block", "32");
    return {.attributes = gemm, .epilogue = parse_epilogue(fields.text("epilogue", "none"))};
  }

  std::string text(const Workload& workload) const override {
    const auto& gemm = workload.get<BlockGemm>();
    std::string text =
        fmt::format("gemm m={} n={} k={} dtype=f32i{}", gemm.m, gemm.n, gemm.k, gemm.bits);
    if (gemm.rounding != Rounding::tensor) add_field(text, "block", gemm.block);
    add_field(text, "quant", gemm.rounding);
    add_field(text, "scales", gemm.scales);
    add_field(text, "zero_point", gemm.zero_point);
    add_field(text, "epilogue", epilogue_text(workload.epilogue));
    return text;
  }

  void validate(const Workload& workload) const override {
    const auto& gemm = workload.get<BlockGemm>();
    check_range("m", gemm.m, 1, kMaxSize);
    check_range("n", gemm.n, 1, kMaxSize);
    check_range("k", gemm.k, 1, kMaxSize);
    if (gemm.scales != Element::f32 && gemm.scales != Element::f16)
      reject("scales={} is not f32 or f16", name(gemm.scales));
    if (gemm.rounding == Rounding::tensor) {
      check_range("k", gemm.k, 1, BlockGemm::kMostDepthOfOneBlock);
      if (gemm.bits != 8 || gemm.zero_point == ZeroPoint::f32)
        reject("quant=dynamic_tensor is for dtype=f32i8, with zero_point=none or u8");
    } else if (gemm.block < kLeastWeightBlock || gemm.block > kMostWeightBlock ||
               !std::has_single_bit(static_cast<uint64_t>(gemm.block))) {
      reject("block={} is not a power of two from {} to {}", gemm.block, kLeastWeightBlock,
             kMostWeightBlock);
    }
    check_memory_and_work(workload, [&] { return static_cast<double>(steps(workload)); });
  }

  std::vector<Tensor> operands(const Workload& workload) const override {
    const auto& gemm = workload.get<BlockGemm>();
    const Shape blocks =
        gemm.rounding == Rounding::tensor ? Shape{gemm.n} : Shape{gemm.n, gemm.blocks()};
    Shape bytes = blocks;
    bytes.push_back(gemm.block_bytes());
    std::vector<Tensor> tensors = {{Role::input, Element::f32, {gemm.m, gemm.k}},
                                   {Role::weights, Element::u8, bytes, Use::constant}};
    if (workload.epilogue.bias)
      tensors.push_back({Role::bias, Element::f32, {gemm.n}, Use::constant});
    if (workload.epilogue.add) tensors.push_back({Role::residual, Element::f32, {gemm.m, gemm.n}});
    tensors.push_back({Role::output, Element::f32, {gemm.m, gemm.n}, Use::output});
    tensors.push_back({Role::w_scale, gemm.scales, blocks, Use::constant});
    if (gemm.zero_point != ZeroPoint::none) {
      const Element element = gemm.zero_point == ZeroPoint::u8 ? Element::u8 : Element::f32;
      tensors.push_back({Role::w_zero_point, element, blocks, Use::constant});
    }
    return tensors;
  }

  int64_t steps(const Workload& workload) const override {
    const auto& gemm = workload.get<BlockGemm>();
    return gemm.m * gemm.n * gemm.k;
  }
  bool multiplies() const override { return true; }
  int64_t out_channels(const Workload& workload) const override {
    return workload.get<BlockGemm>().n;
  }

  double distance(const Workload& first, const Workload& second) const override {
    const auto& a = first.get<BlockGemm>();
    const auto& b = second.get<BlockGemm>();
    if (a.bits != b.bits || a.rounding != b.rounding) return HUGE_VAL;
    return 2 * doublings(a.m, b.m) + doublings(a.n, b.n) + doublings(a.k, b.k) +
           doublings(a.block, b.block) + unless(a.zero_point == b.zero_point, 1) +
           unless(first.epilogue == second.epilogue, kSlightDifference);
  }

  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const override {
    evaluate_block_gemm(workload, inputs, take);
  }

  // Its sums are held to what those of a GEMM in f32 are.
  double allowed_roundings(const Workload& workload) const override {
    return Gemm::op().allowed_roundings({Gemm{.k = workload.get<BlockGemm>().k}});
  }

  int test_sets(const Workload& workload) const override {
    return steps(workload) <= kMostMacsForASecondSet ? 2 : 1;
  }
  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const override {
    return block_gemm_test_values(workload, set, seed);
  }
};

}  // namespace

const Operator& BlockGemm::op() {
  static const BlockGemmOperator block_gemm;
  return block_gemm;
}

}  // namespace hone
