// One library stands in for the driver, NVRTC, cuBLASLt and cuDNN. Its "CUBIN" is the kernel built
// for the host. The environment describes the GPUs and their faults:
//
//   HONE_EMULATED_GPUS (1), _ARCHITECTURE (80), _DRIVER (13000), _SHARED_BYTES, _THREADS (1024)
//   HONE_EMULATED_FAULTS    a folder. A file in it named "3.sticky", "3.hang" or "3.memory" gives
//                           that fault to the third distinct module that any process loads.
//   HONE_EMULATED_GRAPHS    a file, which gets a line with the size of each graph that is launched.
#pragma once

#include <bit>
#include <cstdlib>
#include <functional>
#include <string>

#include "kernels/cuda/driver.h"

namespace hone::emulator {

inline int setting(const std::string& name, int fallback) {
  const char* text = std::getenv(("HONE_EMULATED_" + name).c_str());
  return text == nullptr ? fallback : std::stoi(text);
}

template <class T = char>
T* host(cuda::DevicePointer pointer) {
  return reinterpret_cast<T*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

inline float cut_to_tf32(float value, bool cuts) {
  return std::bit_cast<float>(std::bit_cast<unsigned>(value) & (cuts ? 0xffffe000 : ~0U));
}

// Runs `work` now, or adds it to the graph that the stream is recording. Returns a CUresult.
int submit(cuda::Stream* stream, std::function<void()> work);

}  // namespace hone::emulator
