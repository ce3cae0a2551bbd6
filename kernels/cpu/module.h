// A compiled Program's shared library, loaded into this process.
#pragma once

#include <memory>

#include "base/files.h"
#include "schema/program.h"

namespace hone::cpu {

class Module {
 public:
  using Entry = void (*)(void* const* arguments);

  // Throws if this processor cannot run the Program.
  Module(const Program& program, const Path& library);

  Entry entry(const Launch& launch) const;

 private:
  std::unique_ptr<void, int (*)(void*)> library_;
};

}  // namespace hone::cpu
