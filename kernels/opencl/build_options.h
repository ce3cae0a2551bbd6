// How a kernel is built for a device. It stands alone, because exported libraries get a copy.
#pragma once

#include <cstring>

// The options follow from the device's CL_DEVICE_EXTENSIONS.
static inline const char* hone_build_options(const char* extensions) {
  static const char* const options[2][3] = {{"-cl-std=CL1.2 -w -DHAS_HALVES=0 -DARM_DOT_LEVEL=0",
                                             "-cl-std=CL1.2 -w -DHAS_HALVES=0 -DARM_DOT_LEVEL=1",
                                             "-cl-std=CL1.2 -w -DHAS_HALVES=0 -DARM_DOT_LEVEL=2"},
                                            {"-cl-std=CL1.2 -w -DHAS_HALVES=1 -DARM_DOT_LEVEL=0",
                                             "-cl-std=CL1.2 -w -DHAS_HALVES=1 -DARM_DOT_LEVEL=1",
                                             "-cl-std=CL1.2 -w -DHAS_HALVES=1 -DARM_DOT_LEVEL=2"}};
  const auto has = [&](const char* name) {
    return std::strstr(extensions, name) != nullptr ? 1 : 0;
  };
  const int dots = has("cl_arm_integer_dot_product_int8") *
                   (1 + has("cl_arm_integer_dot_product_accumulate_int8"));
  return options[has("cl_khr_fp16")][dots];
}
