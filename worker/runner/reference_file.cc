#include "worker/runner/reference_file.h"

#include <unistd.h>

#include "kernels/verify/expected.h"
#include "schema/workload_text.h"

namespace hone {

// A runner's limits do not let it make a file this large itself.
void ReferenceFile::assign(const Workload& workload) {
  if (to_text(workload) == workload_) return;
  clear();
  if (workload.custom() == nullptr && ftruncate(descriptor(), Expected::bytes_for(workload)) != 0)
    fail_errno("cannot make room for the reference result");
  workload_ = to_text(workload);
}

void ReferenceFile::hold(int64_t bytes) {
  clear();
  if (ftruncate(descriptor(), bytes) != 0) fail_errno("cannot make room for the model");
}

void ReferenceFile::write(int64_t at, std::string_view bytes) const {
  if (pwrite(descriptor(), bytes.data(), bytes.size(), at) != std::ssize(bytes))
    fail_errno("cannot keep the model's data");
}

std::string ReferenceFile::read(int64_t at, size_t count) const {
  std::string bytes(count, 0);
  if (pread(descriptor(), bytes.data(), count, at) != std::ssize(bytes))
    fail_errno("cannot read the model's result");
  return bytes;
}

void ReferenceFile::clear() {
  workload_.clear();
  if (ftruncate(descriptor(), 0) != 0) fail_errno("cannot free the reference result");
}

}  // namespace hone
