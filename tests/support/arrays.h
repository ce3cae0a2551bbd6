// NumPy's files, as a user would bring them.
#pragma once

#include <map>
#include <string>

#include "schema/elements.h"

namespace hone::test {

std::string npy_file(const Shape& shape, const Values& values, Element element = Element::f32);

// A compressed archive of float32 arrays, as numpy.savez_compressed writes. One value makes a
// scalar.
std::string npz_file(const std::map<std::string, Values>& arrays);

}  // namespace hone::test
