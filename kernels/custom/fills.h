// What a custom kernel's arguments hold.
#pragma once

#include "schema/custom/definition.h"
#include "schema/elements.h"

namespace hone::custom {

// Fills all of `argument`, in the same way on every machine.
Bytes filled(const Definition& definition, const Argument& argument, const Fill& fill);

uint64_t bits_at(const Bytes& bytes, const NumberType& type, int64_t index);

}  // namespace hone::custom
