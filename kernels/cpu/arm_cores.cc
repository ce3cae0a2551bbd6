#include "kernels/cpu/arm_cores.h"

#include <fmt/format.h>

#include <map>

namespace hone::cpu {
namespace {

constexpr unsigned kNever = 16;

struct Known {
  const char* name;
  unsigned first_variant_with_dot_product;
  int64_t l2_kib;  // One core's share.
};

const Known* find(const ArmCore& core) {
  constexpr unsigned kArm = 0x41;
  static const std::map<unsigned, Known> parts = {
      {0xd03, {"cortex-a53", kNever, 128}}, {0xd04, {"cortex-a35", kNever, 128}},
      {0xd05, {"cortex-a55", 1, 128}},      {0xd07, {"cortex-a57", kNever, 512}},
      {0xd08, {"cortex-a72", kNever, 256}}, {0xd09, {"cortex-a73", kNever, 256}},
      {0xd0a, {"cortex-a75", 2, 256}},      {0xd0b, {"cortex-a76", 0, 512}},
      {0xd0c, {"neoverse-n1", 0, 1024}},    {0xd0d, {"cortex-a77", 0, 512}},
      {0xd40, {"neoverse-v1", 0, 1024}},    {0xd41, {"cortex-a78", 0, 512}},
      {0xd42, {"cortex-a78ae", 0, 256}},    {0xd44, {"cortex-x1", 0, 1024}},
      {0xd46, {"cortex-a510", 0, 128}},     {0xd47, {"cortex-a710", 0, 512}},
      {0xd48, {"cortex-x2", 0, 1024}},      {0xd49, {"neoverse-n2", 0, 1024}},
      {0xd4d, {"cortex-a715", 0, 512}},     {0xd4e, {"cortex-x3", 0, 1024}},
      {0xd4f, {"neoverse-v2", 0, 1024}},    {0xd80, {"cortex-a520", 0, 128}},
      {0xd81, {"cortex-a720", 0, 512}},     {0xd82, {"cortex-x4", 0, 2048}}};
  const auto found = parts.find(core.part);
  return core.implementer == kArm && found != parts.end() ? &found->second : nullptr;
}

}  // namespace

std::string ArmCore::name() const {
  const Known* known = find(*this);
  return known != nullptr ? known->name : fmt::format("i{:02x}p{:03x}", implementer, part);
}

bool ArmCore::surely_has_dot_product() const {
  const Known* known = find(*this);
  return known != nullptr && variant >= known->first_variant_with_dot_product;
}

int64_t ArmCore::l2_bytes() const {
  const Known* known = find(*this);
  return (known != nullptr ? known->l2_kib : 512) << 10;
}

}  // namespace hone::cpu
