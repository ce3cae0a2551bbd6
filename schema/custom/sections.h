// The readers of a T1 document's larger parts. Each adds to what those before it have read.
#pragma once

#include "schema/custom/definition.h"
#include "schema/custom/field.h"

namespace hone::custom {

// ProblemSize, and then the knobs that have been read.
std::vector<std::string> variables_of(const Definition& definition);

// Knobs and conditions; then the trusted config, which is in the kernel's part.
void read_space(const Field& space, const Field& kernel, Definition& definition);
// Reads them with their expected values.
void read_arguments(const Field& kernel, BackendId backend, Definition& definition);

}  // namespace hone::custom
