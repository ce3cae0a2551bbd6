// A knob is a macro, and so would spoil a template's parameter of the same name, as in
// `template <int TILE>` with the KernelName "scale<TILE>". Such a knob is defined behind the
// source.
#pragma once

#include <set>

#include "schema/custom/definition.h"

namespace hone::custom {

// Lists the names among the KernelName's arguments that the source declares as a template's
// parameter.
std::set<std::string> template_parameters(const Definition& definition);

}  // namespace hone::custom
