#include "bench/opencl.h"

#include <algorithm>
#include <list>

#include "kernels/opencl/queue.h"
// After the version of OpenCL has been chosen.
#include <clblast.h>

#include "schema/ops/gemm.h"

namespace hone::bench {
namespace {

const opencl::Queue& queue() {
  static const auto* const shared = new opencl::Queue(0);
  return *shared;
}

void finish(int status) {
  opencl::check(status, "a contender");
  opencl::check(opencl::api().clFinish(queue().get()), "a contender");
}

struct Buffers {
  const opencl::DeviceBuffer& add(int64_t bytes) { return owned.emplace_back(queue(), bytes); }
  cl_mem add(const Bytes& bytes) {
    add(std::ssize(bytes)).write(bytes);
    return owned.back().get();
  }
  std::vector<const void*> add(const std::vector<Role>& roles, const TensorBytes& inputs) {
    std::vector<const void*> handles(roles.size());
    std::ranges::transform(roles, handles.begin(), [&](Role role) { return add(inputs.at(role)); });
    return handles;
  }

  std::list<opencl::DeviceBuffer> owned;
};

}  // namespace

Exported export_opencl_kernel(const Workload& workload, const TensorBytes& inputs,
                              const std::vector<std::string>& options) {
  const LoadedExport loaded(workload, options);
  const auto buffers = std::make_shared<Buffers>();
  void* packed = buffers->add(loaded.packed_bytes).get();
  void* workspace = buffers->add(loaded.workspace_bytes).get();
  const opencl::DeviceBuffer* output = &buffers->add(loaded.output_bytes);
  void* kernel = nullptr;
  finish(loaded.function<int(void**, void*)>("create")(&kernel, queue().get()));
  finish(loaded.function<int(void*, const void* const*, void*, void*)>("pack")(
      kernel, buffers->add(loaded.constants, inputs).data(), packed, queue().get()));
  auto* run = loaded.function<int(void*, const void* const*, void*, void*, void*, void*)>("run");
  const std::vector<const void*> given = buffers->add(loaded.inputs, inputs);
  return {
      {loaded.family,
       [=] { finish(run(kernel, given.data(), packed, output->get(), workspace, queue().get())); },
       [buffers, output] { return output->read(); }},
      loaded.reported_us};
}

Contender clblast_gemm(const Workload& workload, const TensorBytes& inputs) {
  const Gemm* gemm = workload.as<Gemm>();
  if (gemm == nullptr || gemm->batch > 1 || workload.dtype != DataType::f32 ||
      workload.epilogue != Epilogue{} || gemm->a != StorageA::mk || gemm->b != StorageB::kn) {
    reject("CLBlast is compared only on plain f32 GEMMs");
  }
  const size_t m = gemm->m;
  const size_t n = gemm->n;
  const size_t k = gemm->k;
  constexpr auto kRows = clblast::Layout::kRowMajor;
  constexpr auto kAsItIs = clblast::Transpose::kNo;
  cl_command_queue handle = queue().get();
  size_t scratch_bytes = 0;
  finish(static_cast<int>(clblast::GemmTempBufferSize<float>(kRows, kAsItIs, kAsItIs, m, n, k, 0, k,
                                                             0, n, 0, n, &handle, scratch_bytes)));
  const auto buffers = std::make_shared<Buffers>();
  cl_mem a = buffers->add(inputs.at(Role::input));
  cl_mem b = buffers->add(inputs.at(Role::weights));
  cl_mem scratch = buffers->add(static_cast<int64_t>(scratch_bytes) + 4).get();
  cl_mem c = buffers->add(Bytes(m * n * sizeof(float)));
  return {"SGEMM",
          [=]() mutable {
            finish(static_cast<int>(clblast::Gemm<float>(kRows, kAsItIs, kAsItIs, m, n, k, 1, a, 0,
                                                         k, b, 0, n, 0, c, 0, n, &handle, nullptr,
                                                         scratch)));
          },
          [buffers] { return buffers->owned.back().read(); }};
}

}  // namespace hone::bench
