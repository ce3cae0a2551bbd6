#include "kernels/cpu/backend.h"
#include "kernels/cuda/backend.h"
#include "kernels/opencl/backend.h"

namespace hone {
namespace {

const std::map<BackendId, const Backend*>& backends() {
  static const std::map<BackendId, const Backend*> all = {
      {BackendId::cpu, &cpu::backend()},
      {BackendId::cuda, &cuda::backend()},
      {BackendId::opencl, &opencl::backend()},
  };
  return all;
}

}  // namespace

const Backend& backend_of(BackendId id) { return *backends().at(id); }

std::vector<BackendId> all_backends() {
  std::vector<BackendId> ids;
  for (const auto& [id, backend] : backends()) ids.push_back(id);
  return ids;
}

}  // namespace hone
