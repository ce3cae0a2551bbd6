// The stand-in for cuBLASLt. It computes what the manual says of its arguments, so a wrong stride
// or transposition fails verification. It has f32, and int8 only as TN.
#include <algorithm>
#include <cstring>
#include <map>

#include "kernels/cuda/vendor/constants.h"
#include "tests/cuda/emulator/stand_in.h"

namespace hone::emulator {
namespace {

using cuda::DevicePointer;
namespace lt = cuda::cublas;

constexpr int kLtNotSupported = 15;

// The type is a matrix's, or that of an operation's sums.
struct Object {
  int type = 0;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t pitch = 0;
  std::map<int, int64_t> attributes;

  int64_t operator[](int attribute) const {
    return attributes.contains(attribute) ? attributes.at(attribute) : 0;
  }
  int64_t at(int64_t batch, int64_t row, int64_t column, bool is_turned = false) const {
    return batch * (*this)[lt::kBatchStride] +
           (is_turned ? column + row * pitch : row + column * pitch);
  }
};

int create(Object** made, const Object& object) { return (*made = new Object(object)) == nullptr; }

int destroy(Object* object) {
  delete object;
  return 0;
}

int set(Object* object, int attribute, const void* value, size_t bytes) {
  std::memcpy(&(object->attributes[attribute] = 0), value, bytes);
  return 0;
}

struct Matrix {
  DevicePointer data;
  Object layout;
};

void multiply(const Object& how, const Matrix& a, const Matrix& b, const Matrix& c, const Matrix& d,
              bool adds) {
  const bool turns_a = how[lt::kTurnsFirst] == lt::kTransposed;
  const bool turns_b = how[lt::kTurnsSecond] == lt::kTransposed;
  const auto factor = [&](const Matrix& side, int64_t at) -> double {
    if (side.layout.type == lt::kS8) return host<int8_t>(side.data)[at];
    return cut_to_tf32(host<float>(side.data)[at], how.type == lt::kTf32Products);
  };
  const Object& out = d.layout;
  for (int64_t at = 0; at < out[lt::kBatchCount] * out.rows * out.columns; ++at) {
    const int64_t batch = at / (out.rows * out.columns);
    const int64_t column = at / out.rows % out.columns;
    const int64_t row = at % out.rows;
    double sum = adds ? host<float>(c.data)[c.layout.at(batch, row, column)] : 0;
    for (int64_t k = 0; k < (turns_a ? a.layout.rows : a.layout.columns); ++k)
      sum += factor(a, a.layout.at(batch, row, k, turns_a)) *
             factor(b, b.layout.at(batch, k, column, turns_b));
    if ((how[lt::kEpilogue] & lt::kWithBias) != 0)
      sum += host<float>(DevicePointer(how[lt::kBiasPointer]))[row];
    if ((how[lt::kEpilogue] & lt::kWithRelu) != 0) sum = std::max(sum, 0.0);
    if (out.type == lt::kS32)
      host<int32_t>(d.data)[out.at(batch, row, column)] = static_cast<int32_t>(sum);
    if (out.type == lt::kF32)
      host<float>(d.data)[out.at(batch, row, column)] = static_cast<float>(sum);
  }
}

}  // namespace

extern "C" {

const char* cublasLtGetStatusName(int) { return "CUBLAS_STATUS_NOT_SUPPORTED"; }
int cublasLtGetProperty(int, int* value) { return *value = 0; }

int cublasLtCreate(Object** made) { return create(made, {}); }
int cublasLtMatmulPreferenceCreate(Object** made) { return create(made, {}); }
int cublasLtMatmulDescCreate(Object** made, int sums, int) { return create(made, {sums}); }
int cublasLtMatrixLayoutCreate(Object** made, int type, int64_t rows, int64_t columns,
                               int64_t pitch) {
  return create(made, {type, rows, columns, pitch});
}

#define HONE_OBJECT_FUNCTIONS(kind)                                                        \
  int kind##Destroy(Object* object) { return destroy(object); }                            \
  int kind##SetAttribute(Object* object, int attribute, const void* value, size_t bytes) { \
    return set(object, attribute, value, bytes);                                           \
  }
HONE_OBJECT_FUNCTIONS(cublasLtMatmulPreference)
HONE_OBJECT_FUNCTIONS(cublasLtMatmulDesc)
HONE_OBJECT_FUNCTIONS(cublasLtMatrixLayout)
int cublasLtDestroy(Object* handle) { return destroy(handle); }

// It proposes two algorithms, of which the first then refuses to run.
int cublasLtMatmulAlgoGetHeuristic(Object*, const Object* how, const Object* a, const Object*,
                                   const Object*, const Object*, const Object*, int,
                                   lt::Proposal* proposals, int* count) {
  const bool is_tn =
      (*how)[lt::kTurnsFirst] == lt::kTransposed && (*how)[lt::kTurnsSecond] == lt::kAsItLies;
  if (a->type != lt::kF32 && !(a->type == lt::kS8 && is_tn)) return kLtNotSupported;
  proposals[1].algorithm[0] = 1;
  *count = 2;
  return 0;
}

int cublasLtMatmul(Object*, const Object* how, const void*, DevicePointer a, const Object* a_layout,
                   DevicePointer b, const Object* b_layout, const int32_t* beta, DevicePointer c,
                   const Object* c_layout, DevicePointer d, const Object* d_layout,
                   const uint64_t* algorithm, DevicePointer, size_t, cuda::Stream* stream) {
  if (*algorithm == 0) return kLtNotSupported;
  return submit(stream, std::bind_front(multiply, *how, Matrix{a, *a_layout}, Matrix{b, *b_layout},
                                        Matrix{c, *c_layout}, Matrix{d, *d_layout}, *beta != 0));
}
}

}  // namespace hone::emulator
