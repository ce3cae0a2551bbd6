// A device's binary that is loaded into the context of a queue.
#pragma once

#include <mutex>

#include "base/files.h"
#include "kernels/opencl/api.h"
#include "kernels/opencl/enqueue.h"
#include "kernels/runtime/executable.h"

namespace hone::opencl {

using Events = std::vector<Owned<cl_event>>;

class OpenClExecutable final : public Executable {
 public:
  // Rejects a queue that is on another device, or that does not run its work in order.
  OpenClExecutable(const Program& program, const Path& binary, int device_number,
                   cl_command_queue queue);
  ~OpenClExecutable() override;

  void launch(Stage stage, const Addresses& addresses, void* stream) const override {
    launch(stage, addresses, static_cast<cl_command_queue>(stream), nullptr);
  }
  // This form adds an event for each slice to `events`, unless that is null.
  void launch(Stage stage, const Addresses& addresses, cl_command_queue queue,
              Events* events) const;
  void wait(void* stream) const override;
  Memory allocate(int64_t bytes) const override;
  Memory part_of(const Memory& whole, int64_t offset, int64_t bytes) const override;
  void upload(void* buffer, const void* from, size_t bytes, void* stream) const override;
  void download(const void* buffer, void* to, size_t bytes, void* stream) const override;

 private:
  void check_buffers(const Addresses& addresses) const;

  cl_device_id device_;
  cl_context context_;  // `code_` keeps it alive.
  Owned<cl_program> code_;
  LaunchTable table_;
  std::vector<Buffer> buffers_;
  bool takes_skips_;
  std::vector<Owned<cl_kernel>> kernels_;
  mutable std::vector<hone_opencl::Image> images_;
  mutable std::mutex mutex_;  // A kernel object holds its arguments.
};

}  // namespace hone::opencl
