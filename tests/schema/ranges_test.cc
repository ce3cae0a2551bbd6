// Workloads with ranges, attention, and weights in blocks: their texts, their limits and their
// definitions.
#include "schema/ranges.h"

#include <cmath>
#include <set>

#include "schema/ops/operator.h"
#include "schema/workload_text.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

std::string canonical_text(const std::string& text) { return to_text(parse_workload(text)); }

std::string fault_in_text(const std::string& text) try {
  return "accepted as " + canonical_text(text);
} catch (const Error& error) {
  return error.what();
}

TEST(Ranges, KeepTheirTextAndAreFixedWhereTheEndsMeet) {
  for (const char* text :
       {"gemm m=1:512 n=768 k=768 b=nk", "gemm m=2:8 n=3 k=4 batch=1:6 weights=dynamic",
        "gemm m=1 n=4096 k=4096 dtype=f32i4 block=32 quant=dynamic",
        "conv n=1:8 c=3 k=4 in=9x9 filter=3x3", "conv c=3 k=4 in=3:900 filter=3 stride=2 pad=0:1",
        "attention heads=12 q=1:256 kv=1:2048 dim=64 mask=causal",
        "attention heads=4 kv_heads=2 q=3 kv=5 dim=8 scale=0.3 mask=causal+bool mask_axes=h",
        "attention q=3 kv=5 dim=8 mask=inverse fill=-10000",
        "map size=3x1:9 a=f32:1:9x1 expr=neg:a out=1:9x1"})
    EXPECT_EQ(canonical_text(text), text);
  EXPECT_EQ(canonical_text("gemm m=7:7 n=2 k=3"), "gemm m=7 n=2 k=3");
  EXPECT_EQ(canonical_text("attention batch=1 heads=12 kv_heads=12 q=128 kv=128 dim=64 mask=none"),
            "attention heads=12 q=128 kv=128 dim=64");
  const Workload ranged = parse_workload("gemm m=2:8 n=3 k=4 batch=1:6 out_pitch=40x5");
  EXPECT_EQ(to_text(at_sizes(ranged, Shape{5, 1})), "gemm m=5 n=3 k=4 out_pitch=5");
}

TEST(Ranges, AFaultNamesItsKey) {
  for (const auto& [text, message] : std::map<std::string, std::string>{
           {"gemm m=9:1 n=2 k=3", "m=9:1 has its low end above"},
           {"gemm m=0:9 n=2 k=3", "m=0 must be at least 1"},
           {"gemm m=1: n=2 k=3", "LOW:HIGH"},
           {"gemm m=1:2:3 n=2 k=3", "LOW:HIGH"},
           {"gemm m=1 n=2:4 k=3", "n=2:4 cannot be a range"},
           {"conv c=1 k=1 in=3:9x9 filter=1", "in cannot have a range"},
           {"conv c=1 k=1 in=1:9 filter=3", "the output is empty"},
           {"conv c=1 k=1 in=1:9 filter=3 stride=2 pad=same", "pad=same depends on in"},
           {"gemm m=1 n=2 k=64 dtype=f32i4 block=24", "block=24 is not a power of two"},
           {"gemm m=1 n=2 k=64 block=32", "dtype=f32i4 or f32i8"},
           {"gemm m=1 n=2 k=64 quant=dynamic", "dtype=f32i4 or f32i8"},
           {"attention heads=6 kv_heads=4 q=1 kv=1 dim=8", "not a multiple of kv_heads"},
           {"attention q=1 kv=1 dim=8 mask=sliding", "mask=sliding is not"}})
    EXPECT_THAT(fault_in_text(text), HasSubstr(message)) << text;
}

TEST(Ranges, VerificationHasBothEndsAndEveryRemainder) {
  for (const int64_t least : {1, 100}) {
    std::set<int64_t> rows;
    for (const Shape& sizes :
         verified_sizes(parse_workload(fmt::format("gemm m={}:512 n=8 k=8", least))))
      rows.insert(sizes[0]);
    for (int64_t m = least; m <= least + 16; ++m) EXPECT_TRUE(rows.contains(m)) << m;
  }
  EXPECT_THAT(verified_sizes(parse_workload("attention q=1:99 kv=1:999 dim=8")),
              testing::Contains(Shape{1, 999}));
}

Values defined_output(const std::string& text, const TensorValues& inputs) {
  return reference_results(parse_workload(text), inputs).at(Role::output);
}

TEST(AttentionDefinition, EndsItsDiagonalAtTheLastKeyAndGivesZerosForAnEmptyRow) {
  TensorValues inputs = {{Role::query, {0, 0}}, {Role::key, {1, 2, 3}}, {Role::value, {3, 9, NAN}}};
  EXPECT_THAT(defined_output("attention q=2 kv=3 dim=1 mask=causal", inputs),
              ElementsAre(6, testing::IsNan()));
  inputs[Role::value] = {3, 9, 30};
  inputs[Role::mask] = {0, 0, 0, 1, 0, 1};
  EXPECT_THAT(defined_output("attention q=2 kv=3 dim=1 mask=bool", inputs), ElementsAre(0, 16.5));
  EXPECT_THAT(defined_output("attention q=2 kv=3 dim=1 mask=bool fill=-1e9", inputs),
              ElementsAre(14, 16.5));
  EXPECT_THAT(defined_output("attention q=2 kv=3 dim=1 mask=inverse", inputs), ElementsAre(14, 9));
}

TEST(BlockDefinition, HasTheEvenStepInTheLowBitsAndRoundsOnlyWhenAsked) {
  const TensorValues inputs = {{Role::input, {127, 0.25}},
                               {Role::weights, {0x39, 0, 0, 0, 0, 0, 0, 0}},
                               {Role::w_scale, {-2}}};
  EXPECT_THAT(defined_output("gemm m=1 n=1 k=2 dtype=f32i4 block=16", inputs),
              ElementsAre(-254 + 2.5));
  EXPECT_THAT(defined_output("gemm m=1 n=1 k=2 dtype=f32i4 block=16 quant=dynamic", inputs),
              ElementsAre(-254));
}

}  // namespace
}  // namespace hone::test
