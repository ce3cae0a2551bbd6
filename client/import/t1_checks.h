// Refuses what a T1 file says and its reader would pass over. These checks are no part of that
// reader, since it must go on reading every definition that a database or a snapshot holds.
#pragma once

#include "schema/custom/definition.h"
#include "schema/custom/field.h"

namespace hone {

// Rejects a key that neither T1, Kernel Tuner nor Hone defines, and one that another key overrides.
void check_t1_keys(const custom::Field& document);

// Rejects a Default that stands for none of its knob's values. `definition` is the document's own.
void check_t1_defaults(const custom::Field& document, const custom::Definition& definition);

}  // namespace hone
