// Which of another database's finalists a merge takes. Their code would be compiled and run here.
#pragma once

#include "kernels/space/family.h"
#include "schema/trial.h"

namespace hone {

struct ForeignCode {
  // Gives the Program to store for the finalist, or nothing to leave it out. Unless all code is
  // trusted, it must be what this release generates from the config.
  std::optional<Program> operator()(const Problem& problem, const Finalist& finalist);

  bool is_trusted = false;
  const Families* families = &all_families();
  int64_t left_out = 0;
};

}  // namespace hone
