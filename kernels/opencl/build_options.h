// How a kernel is built for a device. It stands alone, because exported libraries get a copy.
#pragma once

#include <cstring>

// The options follow from the device's CL_DEVICE_EXTENSIONS.
static inline const char* hone_build_options(const char* extensions) {
  if (std::strstr(extensions, "cl_arm_integer_dot_product_int8") == nullptr)
    return "-cl-std=CL1.2 -w -DARM_DOT_LEVEL=0";
  return std::strstr(extensions, "cl_arm_integer_dot_product_accumulate_int8") == nullptr
             ? "-cl-std=CL1.2 -w -DARM_DOT_LEVEL=1"
             : "-cl-std=CL1.2 -w -DARM_DOT_LEVEL=2";
}
