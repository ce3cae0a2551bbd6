// Checks the DLPack tensors that a caller gives.
#pragma once

#include <hone/hone.h>

#include "schema/tensor.h"

namespace hone {

DLDataType dlpack_type(Element element);
// Tells whether code on the `wanted` device can reach the memory of the `given` one.
bool is_on(const DLDevice& wanted, const DLDevice& given);

// Rejects a tensor without a valid shape. `role` names it.
Shape shape_of(const char* role, const DLTensor& given);

// Rejects a tensor that is not what is wanted, naming it and the cause.
void* address_of(const hone_tensor& wanted, const DLTensor& given, bool is_custom);

}  // namespace hone
