// Chooses among a machine's OpenCL libraries. It stands alone, because exported libraries get a
// copy.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <initializer_list>

namespace hone_opencl {

constexpr std::initializer_list<const char*> kLibraries = {"libOpenCL.so.1",  "libOpenCL.so",
                                                           "libGLES_mali.so", "libmali.so.1",
                                                           "libmali.so",      "libMali.so"};

// These are values of cl_device_type.
constexpr uint64_t kCpus = 2;
constexpr uint64_t kGpus = 4;
constexpr uint64_t kAnyDevices = 0xffffffff;

// Gives the first device of this type on any of the library's platforms, or null.
inline void* first_device(void* library, uint64_t type) {
  constexpr unsigned kMost = 64;
  if (library == nullptr) return nullptr;
  const auto list_platforms =
      reinterpret_cast<int (*)(unsigned, void**, unsigned*)>(dlsym(library, "clGetPlatformIDs"));
  const auto list_devices = reinterpret_cast<int (*)(void*, uint64_t, unsigned, void**, unsigned*)>(
      dlsym(library, "clGetDeviceIDs"));
  void* platforms[kMost] = {};  // NOLINT(modernize-avoid-c-arrays)
  unsigned count = 0;
  if (list_platforms == nullptr || list_devices == nullptr ||
      list_platforms(kMost, &platforms[0], &count) != 0)
    return nullptr;
  for (unsigned i = 0; i < count && i < kMost; ++i) {
    if (void* device = nullptr; list_devices(platforms[i], type, 1, &device, nullptr) == 0)
      return device;
  }
  return nullptr;
}

// Gives the name of the library to use, which is "" for the program itself, or else null.
//
// What the program has linked or preloaded comes first. Then a library with a GPU goes before one
// with only PoCL, since a board's libmali is often not registered with the loader.
inline const char* choose_library(int flags = RTLD_NOW) {
  if (first_device(dlopen(nullptr, RTLD_NOW), kAnyDevices) != nullptr) return "";
  for (const uint64_t type : {kGpus, kAnyDevices}) {
    for (const char* name : kLibraries) {
      if (first_device(dlopen(name, flags), type) != nullptr) return name;
    }
  }
  return nullptr;
}

}  // namespace hone_opencl
