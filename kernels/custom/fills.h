// What a custom kernel's arguments hold.
#pragma once

#include "kernels/elements.h"
#include "schema/custom/definition.h"

namespace hone::custom {

// For all of `argument`, and the same on every machine.
Bytes filled(const Definition& definition, const Argument& argument, const Fill& fill);

uint64_t bits_at(const Bytes& bytes, const NumberType& type, int64_t index);

}  // namespace hone::custom
