#include "kernels/cuda/gpus.h"

#include <array>

#include "base/error.h"
#include "base/text.h"
#include "kernels/cuda/driver.h"

namespace hone::cuda {
namespace {

Gpu describe_gpu(int number) {
  const Driver& api = driver();
  int device = 0;
  std::array<char, 256> model{};
  std::array<char, 64> address{};
  const auto ask = [](int result) {
    if (result != 0)
      fail(ErrorKind::unavailable, "the NVIDIA driver gives error {} for a GPU", result);
  };
  ask(api.device(&device, number));
  ask(api.device_name(model.data(), model.size() - 1, device));
  api.device_bus_address(address.data(), address.size() - 1, device);  // A Jetson may have none.
  const auto attribute = [&](int which) {
    int value = 0;
    ask(api.device_attribute(&value, which, device));
    return value;
  };
  std::string name = printable(model.data());
  constexpr std::string_view kEmulated = " (emulated)";
  const bool emulated = name.ends_with(kEmulated);
  if (emulated) name.resize(name.size() - kEmulated.size());
  // A slice of a GPU can have the whole one's name, but never its multiprocessors.
  const int units = attribute(kMultiprocessors);
  return {number,
          {BackendId::cuda, name, fmt::format("{}sm", units),
           fmt::format("sm_{}{}", attribute(kMajor), attribute(kMinor)), 1, emulated,
           attribute(kL2Bytes), units},
          address.data(),
          attribute(kSharedBytes)};
}

}  // namespace

std::vector<Gpu> find_gpus() {
  int count = 0;
  if (driver().device_count(&count) != 0 || count == 0)
    fail(ErrorKind::unavailable, "the NVIDIA driver shows no GPU");
  std::vector<Gpu> gpus(count);
  for (int number = 0; number < count; ++number) gpus[number] = describe_gpu(number);
  return gpus;
}

std::string driver_version_text() {
  const int version = driver_version();
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace hone::cuda
