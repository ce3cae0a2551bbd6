// What a custom kernel's arguments hold.
#pragma once

#include "schema/custom/definition.h"
#include "schema/elements.h"

namespace hone::custom {

// Fills all of `argument`, in the same way on every machine.
Bytes filled(const Definition& definition, const Argument& argument, const Fill& fill);

// Gives a scalar's value with the fewest digits that its type needs.
std::string scalar_text(const Definition& definition, const Argument& scalar);

uint64_t bits_at(const Bytes& bytes, const NumberType& type, int64_t index);

}  // namespace hone::custom
