#include "kernels/gpu/attention/family.h"

#include <bit>

#include "kernels/gpu/blueprint.h"
#include "schema/ops/attention.h"
#include "schema/ops/map.h"

namespace hone::gpu {
namespace {

constexpr int64_t kChunk = 32;

// The values are those of the first four knobs.
int64_t staged_bytes(std::span<const int64_t> values) {
  const int64_t queries = values[0] * values[1];
  const int64_t keys = values[2] * values[3];
  return kWordBytes * ((queries + keys) * (kChunk + 1) + queries * (values[3] + keys + 1));
}

int64_t bits_of(float value) { return std::bit_cast<uint32_t>(value); }

class GpuAttention final : public Family {
 public:
  std::string name() const override { return "attention"; }
  bool is_for(const Operator& op) const override { return &op == &Attention::op(); }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  bool takes_strides() const override { return true; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const auto& own = workload.get<Attention>();
    const int64_t most_bytes = traits_of(target).shared_bytes;
    return {
        {number_knob("queries_per_thread", up_to({1, 2, 4, 8}, own.q)),
         number_knob("query_threads", up_to({1, 2, 4, 8, 16}, own.q)),
         number_knob("keys_per_thread", {1, 2, 4, 8}),
         number_knob("key_threads", {8, 16, 32, 64, 128}),
         number_knob("values_per_thread", up_to({1, 2, 4, 8}, ceil_div(own.value_dim, 8)))},
        {{{"query_threads", "key_threads"},
          "a block has 32 to 256 threads",
          [](auto values) { return values[0] * values[1] >= 32 && values[0] * values[1] <= 256; }},
         {{"queries_per_thread", "query_threads", "keys_per_thread", "key_threads"},
          fmt::format("a tile must fit {} KiB of shared memory", most_bytes >> 10),
          [most_bytes](auto values) { return staged_bytes(values) <= most_bytes; }}}};
  }

  // A block takes many queries only where that leaves one for every multiprocessor.
  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& own = workload.get<Attention>();
    const int64_t threads = std::max<int64_t>(traits_of(target).group_threads, 32);
    const int64_t down = up_to({1, 2, 4, 8}, std::min(own.q, threads / 16)).back();
    const int64_t across = threads / down;
    std::vector<Guess> guesses;
    for (const int64_t each : up_to({1, 2, 4}, ceil_div(own.q, down))) {
      const int64_t keys = std::max<int64_t>(64 / across, 1);
      const int64_t values = up_to({1, 2, 4, 8}, ceil_div(own.value_dim, across)).back();
      const int64_t blocks = own.batch * own.heads * ceil_div(own.q, each * down) *
                             ceil_div(own.value_dim, values * across);
      const int64_t loads = own.dim * (each + keys) + keys * across * (each + values);
      guesses.push_back(
          {{{"queries_per_thread", each},
            {"query_threads", down},
            {"keys_per_thread", keys},
            {"key_threads", across},
            {"values_per_thread", values}},
           kLaunchCycles + real(ceil_div(blocks, std::max(target.units, 1)) *
                                ceil_div(own.kv, keys * across) * loads * threads / 32)});
    }
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& own = workload.get<Attention>();
    Constants constants = {{"TYPE", static_cast<int64_t>(workload.out)},
                           {"HEADS", own.heads},
                           {"GROUP", own.group()},
                           {"QUERIES", own.q},
                           {"KEYS", own.kv},
                           {"DIM", own.dim},
                           {"VALUE_DIM", own.value_dim},
                           {"CHUNK", kChunk},
                           {"IS_CAUSAL", own.is_causal},
                           {"MASK", static_cast<int64_t>(own.mask)},
                           {"SCALE_BITS", bits_of(own.scale)},
                           {"SOFTCAP_BITS", bits_of(own.softcap)},
                           {"FILL_BITS", bits_of(own.fill)},
                           {"EMPTY_BITS", bits_of(own.empty == EmptyRows::zero ? 0 : NAN)}};
    add_knobs(config, constants);
    std::map<Role, Shape> strides = {{Role::mask, Shape(3)}};
    for (const Tensor& tensor : tensors_of(workload))
      strides[tensor.role] = tensor.strides.empty() ? map_strides(tensor.shape) : tensor.strides;
    for (const auto& [role, word] : {std::pair<Role, std::string>{Role::query, "QUERY"},
                                     {Role::key, "KEY"},
                                     {Role::value, "VALUE"},
                                     {Role::mask, "MASK"},
                                     {Role::output, "OUTPUT"}}) {
      const Shape& list = strides.at(role);
      constants.insert(
          {{word + "_BATCH", list[0]}, {word + "_HEAD", list[1]}, {word + "_ROW", list[2]}});
    }
    const std::array sides = {number(config, "queries_per_thread"), number(config, "query_threads"),
                              number(config, "keys_per_thread"), number(config, "key_threads")};
    const int64_t blocks = own.batch * own.heads * ceil_div(own.q, sides[0] * sides[1]) *
                           ceil_div(own.value_dim, number(config, "values_per_thread") * sides[3]);
    constexpr std::array kRoles = {Role::query, Role::key, Role::value, Role::mask, Role::output};
    return single_launch(workload, target, "kernels/gpu/attention/device.cc", std::move(constants),
                         {"attend",
                          arguments_for(workload, kRoles, Stage::run),
                          {blocks},
                          {sides[1] * sides[3]},
                          staged_bytes(sides)});
  }
};

}  // namespace

const Family& attention_family() {
  static const GpuAttention family;
  return family;
}

}  // namespace hone::gpu
