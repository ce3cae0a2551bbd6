// Hone declares the CUDA libraries' functions and numbers itself. This holds them to the toolkit's.
#include "kernels/cuda/export/launcher.h"
#include "kernels/cuda/vendor/call.h"
#include "kernels/cuda/vendor/descriptor.h"
#include "tests/support/gpus.h"

#if __has_include(<cudaTypedefs.h>) && __has_include(<cublasLt.h>) && __has_include(<cudnn.h>)
#include <cublasLt.h>
#include <cudaTypedefs.h>
#include <cudnn.h>
#define HONE_HAS_HEADERS
#endif

namespace hone::test {
namespace {

#ifdef HONE_HAS_HEADERS

// How a parameter is passed: its size, and for a pointer to a number that of the number.
template <class T>
std::pair<size_t, size_t> passing_of() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && std::is_scalar_v<Target>)
    return {sizeof(void*), sizeof(std::conditional_t<std::is_pointer_v<Target>, size_t, Target>)};
  return {sizeof(std::conditional_t<std::is_pointer_v<T>, size_t, T>), 0};
}

template <class Result, class... Parameters>
std::vector<std::pair<size_t, size_t>> signature_of(Result (*)(Parameters...)) {
  return {passing_of<Result>(), passing_of<Parameters>()...};
}

TEST(CudaDeclarations, EachFunctionHasTheTypeOfItsVersion) {
#define HONE_COMPARE(member, name, suffix, version, ...) \
  EXPECT_EQ(signature_of(cuda::Driver{}.member), signature_of(PFN_##name##_v##version{})) << #name;
  HONE_CUDA_FUNCTIONS(HONE_COMPARE)
  HONE_CUDA_12_FUNCTIONS(HONE_COMPARE)
}

TEST(CudaDeclarations, EachNumberIsTheVendors) {
#define HONE_SAME(ours, theirs, value) EXPECT_EQ(value, static_cast<int>(theirs)) << #theirs;
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  HONE_CUDA_CONSTANTS(HONE_SAME)
  HONE_CUBLAS_CONSTANTS(HONE_SAME)
  HONE_CUDNN_CONSTANTS(HONE_SAME)
  HONE_SAME(, CUDA_ERROR_INVALID_VALUE, hone_cuda::kInvalidValue)
  HONE_SAME(, CUDA_ERROR_OUT_OF_MEMORY, hone_cuda::kOutOfMemory)
  HONE_SAME(, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, hone_cuda::kArgumentBytes)
  HONE_SAME(, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, hone_cuda::kArgumentSize)
  HONE_SAME(, CUDA_ERROR_NO_DEVICE, hone_cuda::kNoDevice)
  HONE_SAME(, CU_STREAM_NON_BLOCKING, hone_cuda::kOwnStream)
  HONE_SAME(, CU_EVENT_DISABLE_TIMING, hone_cuda::kUntimedEvent)
  HONE_SAME(, CU_STREAM_CAPTURE_MODE_RELAXED, hone_cuda::kRelaxedCapture)
  HONE_SAME(, CU_TENSOR_MAP_DATA_TYPE_UINT32, hone_cuda::kWords)
  HONE_SAME(, CU_TENSOR_MAP_DATA_TYPE_TFLOAT32, hone_cuda::kTf32)
  HONE_SAME(, CU_TENSOR_MAP_INTERLEAVE_NONE, hone_cuda::kNoInterleave)
  HONE_SAME(, CU_TENSOR_MAP_SWIZZLE_32B, hone_cuda::kSwizzle32)
  HONE_SAME(, CU_TENSOR_MAP_SWIZZLE_64B, hone_cuda::kSwizzle32 + 1)
  HONE_SAME(, CU_TENSOR_MAP_SWIZZLE_128B, hone_cuda::kSwizzle32 + 2)
  HONE_SAME(, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, hone_cuda::kPromote128)
  HONE_SAME(, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE, hone_cuda::kFillZeros)
}

TEST(CudaDeclarations, EachStructIsTheVendors) {
  EXPECT_EQ(sizeof(hone_cuda::EncodedMap), sizeof(CUtensorMap));
  EXPECT_EQ(sizeof(cuda::cublas::Proposal), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(cuda::cublas::Proposal, status),
            offsetof(cublasLtMatmulHeuristicResult_t, state));
}

#else

TEST(CudaDeclarations, AreTheToolkits) {
  lack_toolkit("the headers of CUDA, cuBLAS and cuDNN were not found");
}

#endif

TEST(CudaDeclarations, TheDriversStubExportsEachSymbol) {
  std::vector<std::string> stubs = cuda::toolkit_folders();
  for (std::string& folder : stubs) folder += "/stubs/libcuda.so";
  std::erase_if(stubs, [](const std::string& path) { return !std::filesystem::exists(path); });
  if (stubs.empty()) return lack_toolkit("the toolkit has no stubs/libcuda.so");
  // Not loaded, since it would then pass for the driver.
  const std::string library = read_file(stubs[0], SIZE_MAX);
#define HONE_EXPORTED(member, name, suffix, ...) \
  EXPECT_NE(library.find(std::string(#name #suffix) + '\0'), std::string::npos) << #name;
  HONE_CUDA_FUNCTIONS(HONE_EXPORTED)
  HONE_CUDA_12_FUNCTIONS(HONE_EXPORTED)
}

// It checks each tensor's sizes against the others' without a GPU.
TEST(CudaDeclarations, TheRealCudnnAcceptsOurOperations) {
  try {
    cuda::cudnn_version();
  } catch (const Error& error) {
    return lack_toolkit(error.what());
  }
  for (const char* text :
       {"conv c=128 k=128 in=56x56 filter=3 pad=1 groups=32",
        "conv c=8 k=6 in=100 filter=4 stride=3 dilation=2 layout=nchw dtype=f16",
        "conv n=4 c=32 k=64 in=16x16x16 filter=5 stride=2 pad=same groups=4 dtype=bf16",
        "deconv c=6 k=4 in=7x5 filter=3 stride=2 pad=1 output_pad=1 groups=2"}) {
    EXPECT_NO_THROW(cuda::cudnn::operation_for(parse_workload(text))) << text;
  }
}

}  // namespace
}  // namespace hone::test
