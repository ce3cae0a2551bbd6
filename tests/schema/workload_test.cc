#include "schema/tensor.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

TEST(WorkloadText, EverySpellingGivesTheCanonicalText) {
  const Cases cases = {
      {"conv n=1 c=64 k=64 in=56x56 filter=3x3 pad=1", "conv c=64 k=64 in=56x56 filter=3x3 pad=1"},
      {" CONV\tpad=SAME filter=3 in=56X56 k=64 c=064 stride=1x1 layout=ndhwc weights=const "
       "dtype=f32 "
       "out=f32 epilogue=none groups=1 count=7 # note",
       "conv c=64 k=64 in=56x56 filter=3x3 pad=1"},
      {"conv c=1 k=1 in=8x8 filter=3 pad=1:1x1:1", "conv c=1 k=1 in=8x8 filter=3x3 pad=1"},
      {"conv c=1 k=1 in=8x8 filter=3 pad=valid", "conv c=1 k=1 in=8x8 filter=3x3"},
      {"conv c=1 k=1 in=8x9 filter=3 stride=2 pad=same",
       "conv c=1 k=1 in=8x9 filter=3x3 stride=2 pad=0:1x1:1"},
      {"conv c=1 k=1 in=8x8 filter=3 pad=0:1", "conv c=1 k=1 in=8x8 filter=3x3 pad=0:1x0:1"},
      {"conv c=1 k=1 in=9 filter=3 dilation=2 pad=same layout=ncw",
       "conv c=1 k=1 in=9 filter=3 dilation=2 pad=2 layout=nchw"},
      {"deconv c=2 k=2 in=5 filter=3 stride=2 pad=same",
       "deconv c=2 k=2 in=5 filter=3 stride=2 pad=0:1"},
      {"deconv c=2 k=2 in=5 filter=1 stride=3 pad=same",
       "deconv c=2 k=2 in=5 filter=1 stride=3 output_pad=2"},
      {"conv epilogue=bias+add+relu6 weights=dynamic groups=2 pad=1x2x3 stride=1x2x2 filter=3 "
       "in=4x5x6 k=4 c=2 n=3",
       "conv n=3 c=2 k=4 in=4x5x6 filter=3x3x3 stride=1x2x2 pad=1x2x3 groups=2 weights=dynamic "
       "epilogue=bias+add+relu6"},
      {"gemm k=3 n=2 m=1 batch=1 a=mk b=kn", "gemm m=1 n=2 k=3"},
      {"gemm m=1 n=2 k=3 dtype=s8s8 out=s32 b=nk a=km batch=4",
       "gemm m=1 n=2 k=3 batch=4 a=km b=nk dtype=s8s8"},
      {"gemm m=1 n=2 k=3 quant=channel out=u8 dtype=u8s8",
       "gemm m=1 n=2 k=3 dtype=u8s8 out=u8 quant=channel"},
      {"gemm m=1 n=2 k=3 bits=xor dtype=b1", "gemm m=1 n=2 k=3 dtype=b1"},
      {"gemm m=1 n=2 k=3 bits=mixed dtype=b1", "gemm m=1 n=2 k=3 dtype=b1 bits=mixed"},
  };
  for (const auto& [spelling, canonical] : cases) {
    EXPECT_EQ(to_text(parse_workload(spelling)), canonical);
    EXPECT_EQ(parse_workload(canonical), parse_workload(spelling)) << spelling;
  }
}

TEST(WorkloadText, AFaultIsRejectedWithItsKeyAndCause) {
  const Cases cases = {
      {"", "empty"},
      {"pool c=1",
       "starts with conv, deconv, gemm, attention, maxpool, map, gather or kernel, not 'pool'"},
      {"conv c=30 k=8 in=8 filter=3 groups=4", "c=30 is not a multiple of groups=4"},
      {"conv c=8 k=30 in=8 filter=3 groups=4", "k=30 is not a multiple of groups=4"},
      {"conv c=1 k=1 in=2x2 filter=3", "the output is empty: filter=3"},
      {"deconv c=1 k=1 in=1 filter=2 pad=1", "the output is empty: pad=1:1"},
      {"conv c=1 k=1 in=8 filter=3 strdie=2", "'strdie' for conv; did you mean 'stride'?"},
      {"conv c=1 k=1 in=8 filter=3 padding=1", "did you mean 'pad'?"},
      {"conv c=1 k=1 in=8 kernel=3", "'kernel' for conv; did you mean 'filter'?"},
      {"conv c=1 k=1 in=8 filter=3 batch=2", "did you mean 'n'?"},
      {"gemm m=1 n=1 k=1 batch_size=2", "did you mean 'batch'?"},
      {"gemm m=1 n=1 k=1 kernel=3", "'kernel' for gemm; the known ones are n, k, m, batch,"},
      {"gemm m=1 n=1 k=1 x=3", "'x' for gemm; the known ones are"},
      {"cnov c=1 k=1 in=8 filter=3", "not 'cnov'; did you mean 'conv'?"},
      {"gemm m=1 n=1 k=1 layout=nchw", "unknown key 'layout' for gemm"},
      {"gemm m=1 n=1", "gemm needs the key k"},
      {"gemm m=1 m=2 n=1 k=1", "m is given twice"},
      {"gemm m = 1", "'m' is not of the form key=value"},
      {"gemm m=0 n=1 k=1", "m=0 must be at least 1"},
      {"gemm m=1.5 n=1 k=1", "m=1.5 needs a whole number"},
      {"gemm m=99999999999999999999 n=1 k=1", "m=99999999999999999999 overflows"},
      {"gemm m=2147483647 n=2147483647 k=9 batch=2147483647", "the sizes overflow"},
      {"gemm m=100000 n=100000 k=1", "the limit is 16 GiB (largest: output, 100000x100000)"},
      {"conv c=1 k=1 in=2147483647x2147483647x2147483647 filter=1", "the sizes overflow"},
      {"conv c=1 k=1 in=8 filter=3 stride=0 pad=same", "stride=0 must be at least 1"},
      {"conv c=1 k=1 in=8 filter=3 pad=-1", "pad=-1 must be at least 0"},
      {"conv c=1 k=1 in=8x8 filter=3x3x3", "filter=3x3x3 has 3 sizes, but in=8x8 has 2"},
      {"conv c=1 k=1 in=1x1x1x1 filter=1", "one to three"},
      {"conv c=1 k=1 in=8x filter=1", "in=8x needs a whole number"},
      {"conv c=1 k=1 in=8 filter=3 stride=2 output_pad=1", "only for deconv"},
      {"deconv c=1 k=1 in=8 filter=3 stride=2 output_pad=2", "output_pad=2 must be less than"},
      {"gemm m=1 n=1 k=1 epilogue=relu+bias", "cannot have 'bias' there"},
      {"gemm m=1 n=1 k=1 dtype=f64", "dtype=f64 is not one of f32,"},
      {"gemm m=1 n=1 k=1 quant=tensor", "quant=tensor is for 8-bit types"},
      {"gemm m=1 n=1 k=1 bits=xor", "bits=xor is for dtype=b1"},
      {"gemm m=1 n=1 k=1 dtype=s8s8 quant=tensor epilogue=relu6", "relu6 needs a scale"},
      {"gemm m=1 n=1 k=1 dtype=s8s8 quant=minmax epilogue=add", "no range for the residual"},
      {"gemm m=1 n=1 k=1 dtype=b1 epilogue=gelu", "use out=f32"},
      {"gemm m=1 n=1 k=1 out=s8", "out=s8 does not go with dtype=f32"},
      {"gemm m=1 n=1 k=1 count=0", "count=0 must be at least 1"},
  };
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { parse_workload(entry.first); }), HasSubstr(entry.second));
  }
}

TEST(Workload, CountsTheTextbookMultiplications) {
  EXPECT_EQ(parse_workload("conv c=3 k=64 in=224x224 filter=7 stride=2 pad=3").macs(), 118'013'952);
  EXPECT_EQ(parse_workload("conv c=8 k=8 in=4x4 filter=3 pad=1 groups=8").macs(), 1152);
  EXPECT_EQ(parse_workload("deconv c=4 k=2 in=5x5 filter=4 stride=2 pad=1").macs(), 3200);
  EXPECT_EQ(parse_workload("gemm m=2 n=3 k=5 batch=7").macs(), 210);
}

TEST(Workload, TensorsHaveTheShapesOfOnnx) {
  const auto shapes = [](const char* text) {
    std::vector<std::string> all;
    for (const Tensor& tensor : tensors_of(parse_workload(text)))
      all.push_back(shape_text(tensor.shape));
    return all;
  };
  EXPECT_THAT(shapes("conv n=2 c=4 k=6 in=7x9 filter=3 groups=2 epilogue=bias+add"),
              ElementsAre("2x7x9x4", "6x2x3x3", "6", "2x5x7x6", "2x5x7x6"));
  EXPECT_THAT(shapes("deconv c=4 k=6 in=5 filter=3 stride=2 pad=same groups=2 layout=nchw"),
              ElementsAre("1x4x5", "4x3x3", "1x6x10"));
  EXPECT_THAT(shapes("gemm m=2 n=3 k=5 batch=7 a=km b=nk"), ElementsAre("7x5x2", "7x3x5", "7x2x3"));
}

}  // namespace
}  // namespace hone::test
