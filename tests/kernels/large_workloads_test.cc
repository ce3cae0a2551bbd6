// What makes verification cheap at any size must not make it weaker.
#include <unistd.h>

#include <cmath>
#include <set>

#include "kernels/verify/seeded_reference.h"
#include "schema/ops/conv.h"
#include "schema/ops/product/operator.h"
#include "tests/support/kernel_checks.h"

namespace hone::test {
namespace {

// The output pixel, or for a transposed convolution the input pixel, is `pixel`. Gives the one on
// the other side that `tap` links it with, or -1 in the padding.
int64_t linked_pixel(const Conv& conv, int64_t pixel, int64_t tap) {
  int64_t linked = 0;
  int64_t pitch = 1;
  for (auto axis = conv.axes.rbegin(); axis != conv.axes.rend(); ++axis) {
    const int64_t near = conv.transposed ? axis->in : conv.out(*axis);
    const int64_t far = conv.transposed ? conv.out(*axis) : axis->in;
    const int64_t at =
        pixel % near * axis->stride + tap % axis->filter * axis->dilation - axis->pad_before;
    if (at < 0 || at >= far) return -1;
    linked += at * pitch;
    pitch *= far;
    pixel /= near;
    tap /= axis->filter;
  }
  return linked;
}

Values by_definition(const Conv& conv, const Values& input, const Values& weights) {
  const int64_t group_in = conv.c / conv.groups;
  const int64_t group_out = conv.k / conv.groups;
  const auto place = [&](int64_t image, int64_t pixel, int64_t pixels, int64_t c, int64_t all) {
    return conv.layout == Layout::nhwc ? (image * pixels + pixel) * all + c
                                       : (image * all + c) * pixels + pixel;
  };
  Values output(conv.n * conv.out_pixels() * conv.k);
  const int64_t pixels = conv.transposed ? conv.in_pixels() : conv.out_pixels();
  for (int64_t at = 0; at < conv.n * pixels * conv.taps(); ++at) {
    const int64_t tap = at % conv.taps();
    const int64_t pixel = at / conv.taps() % pixels;
    const int64_t image = at / conv.taps() / pixels;
    const int64_t linked = linked_pixel(conv, pixel, tap);
    for (int64_t pair = 0; pair < conv.c * group_out && linked >= 0; ++pair) {
      const int64_t c = pair / group_out;
      const int64_t k = c / group_in * group_out + pair % group_out;
      const int64_t filter = conv.transposed ? pair : k * group_in + c % group_in;
      output[place(image, conv.transposed ? linked : pixel, conv.out_pixels(), k, conv.k)] +=
          input[place(image, conv.transposed ? pixel : linked, conv.in_pixels(), c, conv.c)] *
          weights[filter * conv.taps() + tap];
    }
  }
  return output;
}

// Each of these spans several blocks in some direction. Sums of small whole numbers are exact.
TEST(LargeWorkloads, TheBlockedReferenceGivesTheDefinitionsSums) {
  WorkloadGenerator generator = generator_for("blocked reference");
  for (const char* text :
       {"conv n=2 c=50 k=200 in=9x8 filter=3x2 pad=1:0x0:2",
        "conv c=390 k=390 groups=130 in=6x25 filter=3 stride=1x2 layout=nchw",
        "conv c=6 k=400 groups=2 in=3x4x5 filter=2 dilation=2 pad=1",
        "conv c=300 k=7 in=140 filter=1", "deconv c=140 k=13 in=5x6 filter=4x3 stride=3x2 pad=1",
        "deconv n=3 c=4 k=6 groups=2 in=40 filter=2 stride=5 layout=nchw"}) {
    const Workload workload = parse_workload(text);
    TensorValues inputs;
    for (const Role role : {Role::input, Role::weights}) {
      inputs[role].resize(tensor_of(workload, role).elements());
      for (double& value : inputs[role]) value = static_cast<double>(generator.from(-50, 50));
    }
    EXPECT_TRUE(reference_results(workload, inputs).at(Role::output) ==
                by_definition(workload.get<Conv>(), inputs[Role::input], inputs[Role::weights]))
        << text;
  }
}

TEST(LargeWorkloads, OneWrongOutputAnywhereFails) {
  for (const char* types : {"", "dtype=u8s8"}) {
    const Workload workload = parse_workload(fmt::format("gemm m=1100 n=1000 k=3 {}", types));
    const SeededReference test(workload);
    const Tensor tensor = tensor_of(workload, Role::output);
    TensorBytes results = {{Role::output, Bytes(tensor.bytes())}};
    Bytes& output = results[Role::output];
    workload.op().evaluate(workload, views_of(test.inputs()), [&](const OutputRun& run) {
      for (int64_t i = 0; i < std::ssize(run.values); ++i)
        store_element(tensor.element, run.values[i], output, run.first + i * run.step);
    });
    for (const int64_t at : {int64_t{0}, int64_t{1} << 18, tensor.elements() - 1}) {
      ASSERT_TRUE(test.judge(views_of(results), kDefaultMaxError).ok());
      const double right = load_element(tensor.element, output, at);
      store_element(tensor.element, right + (is_float(tensor.element) ? 0.005 : 1), output, at);
      EXPECT_THAT(test.judge(views_of(results), kDefaultMaxError).reason,
                  HasSubstr(fmt::format("element {} of", at)));
      store_element(tensor.element, right, output, at);
    }
  }
}

TEST(LargeWorkloads, InputsFromAPoolDoNotRepeatAndAChangeShows) {
  const Workload workload = parse_workload("gemm m=1024 n=1 k=1024");
  const SeededReference test(workload);
  Bytes input = test.inputs().at(Role::input);
  std::set<Bytes> rows;
  for (auto row = input.begin(); row != input.end(); row += 4096) rows.emplace(row, row + 4096);
  EXPECT_GT(rows.size(), 1015);
  EXPECT_TRUE(test.input(Role::input).matches(View(input)));
  input.back() ^= std::byte{1};
  EXPECT_FALSE(test.input(Role::input).matches(View(input)));
}

TEST(LargeWorkloads, TheSpareBitsOfALargeTensorAreSet) {
  const Workload workload = parse_workload("gemm m=1 n=3000 k=99 dtype=b1");
  const Bytes weights = SeededReference(workload).inputs().at(Role::weights);
  const Tensor tensor = tensor_of(workload, Role::weights);
  EXPECT_TRUE(encode(tensor, decode(tensor, weights), std::byte{0xff}) == weights);
}

TEST(LargeWorkloads, AReferenceInAFileIsNotComputedAgain) {
  const Workload workload = parse_workload("gemm m=4 n=4 k=4");
  const Descriptor file = memory_file();
  const int64_t size = Expected::bytes_for(workload);
  ASSERT_EQ(ftruncate(file.get(), size), 0);
  const TensorBytes zeros = {{Role::output, Bytes(64)}};
  const auto zeros_pass = [&] {
    return SeededReference(workload, 0, file.get()).judge(views_of(zeros), 1e-4).ok();
  };
  EXPECT_FALSE(zeros_pass());
  EXPECT_FALSE(zeros_pass());
  const Values cleared(16);
  ASSERT_EQ(pwrite(file.get(), cleared.data(), 128, size - 128), 128);
  EXPECT_TRUE(zeros_pass());
}

}  // namespace
}  // namespace hone::test
