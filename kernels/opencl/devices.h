// This machine's OpenCL devices. The driver is asked in hone-opencl, so a process that only lists
// them neither grows by a compiler nor dies of a broken driver.
#pragma once

#include <string>
#include <vector>

#include "schema/target.h"

namespace hone::opencl {

struct Listing {
  int number = 0;
  Target target;
  std::string driver;
  std::string address;  // This is as in Device.
};

// The result is never empty: throws `unavailable`, with the reason.
std::vector<Listing> list_devices();

// One line of what `hone-opencl --devices` prints.
std::string to_line(const Listing& listing);

// One GPU has several names, and all of them give one target.
Target target_named(const std::string& device_name, bool is_gpu, int units);

bool is_mali(const Target& target);

}  // namespace hone::opencl
