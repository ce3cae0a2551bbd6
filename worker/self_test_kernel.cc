// The kernel of the self-test, built with Hone so that a board needs no compiler for it. Like
// any kernel it is a shared library, and like a custom one it needs OpenMP's runtime.
namespace {

constexpr long kSide = 16;  // As in self_test.cc.

}  // namespace

extern "C" __attribute__((visibility("default"))) void multiply(void* const* arguments) {
  const auto* a = static_cast<const float*>(arguments[0]);
  const auto* b = static_cast<const float*>(arguments[1]);
  auto* product = static_cast<float*>(arguments[2]);
#pragma omp parallel for
  for (long at = 0; at < kSide * kSide; ++at) {
    float sum = 0;
    for (long k = 0; k < kSide; ++k) sum += a[at / kSide * kSide + k] * b[k * kSide + at % kSide];
    product[at] = sum;
  }
}
