#include "kernels/cpu/attention/family.h"

#include <algorithm>

#include "kernels/cpu/any_rows.h"
#include "schema/ops/attention.h"

namespace hone::cpu {
namespace {

constexpr int64_t kMostKeysInABlock = 512;

// Tells whether rows that lie so many elements apart share only a few sets of the cache.
bool crowds_cache(int64_t pitch) { return pitch > 0 && pitch % 256 == 0; }

int64_t attention_scratch_bytes(const Attention& own, const Config& config, int64_t lanes) {
  const int64_t block = number(config, "key_block");
  const int64_t sizes = round_up(own.dim, lanes) + round_up(own.value_dim, lanes);
  const int64_t many =
      (sizes + round_up(block + 1, lanes)) * number(config, "vectors_per_tile") * lanes +
      number(config, "copy_keys") * block * std::max(own.dim, own.value_dim) + lanes;
  const int64_t few = std::max<int64_t>(number(config, "few_rows"), 1) * (sizes + 2 * lanes);
  return round_up(std::max(many, few) * kWordBytes, Regions::kLineBytes);
}

class AttentionFamily final : public Family {
 public:
  std::string name() const override { return "attention"; }
  bool is_for(const Operator& op) const override { return &op == &Attention::op(); }
  bool runs_on(BackendId backend) const override { return backend == BackendId::cpu; }
  bool takes_strides() const override { return true; }
  bool takes_ranges() const override { return true; }
  std::optional<std::string> refusal(const Workload&, const Target&) const override {
    return std::nullopt;
  }

  Space space(const Workload& workload, const Target& target) const override {
    const auto& own = workload.get<Attention>();
    const Isa& isa = isa_named(target.isa);
    std::vector<int64_t> few = ladder(1, isa.lanes / 2);
    few.insert(few.begin(), 0);
    return {{number_knob("rows_per_tile", up_to(12)),
             number_knob("vectors_per_tile",
                         ladder(1, std::min<int64_t>(4, ceil_div(own.q * own.group(), isa.lanes)))),
             number_knob("key_block", ladder(24, std::min(own.kv, kMostKeysInABlock))),
             number_knob("few_rows", few),
             number_knob("copy_keys", workload.out == Element::f32 ? Shape{0, 1} : Shape{1}),
             number_knob("unroll", {1, 2, 4}), threads_knob(target, workload.macs()),
             number_knob("tasks_per_thread", target.threads > 1 ? Shape{1, 2, 4, 8} : Shape{1})},
            {{{"rows_per_tile", "vectors_per_tile"},
              "the sums, a row of queries and a key must fit the vector registers",
              [registers = isa.registers](auto values) {
                return (values[0] + 1) * values[1] + 1 <= registers;
              }}}};
  }

  std::vector<Guess> guesses(const Workload& workload, const Target& target) const override {
    const auto& own = workload.get<Attention>();
    const Isa& isa = isa_named(target.isa);
    const int64_t threads = usual_threads(target, 4 * workload.macs());
    const bool has_many = isa.registers > 16;
    // Wide blocks waste more beyond a causal mask's diagonal.
    const int64_t width = own.is_causal ? (own.kv <= 256 ? 1 : 2) : (has_many ? 4 : 2);
    std::vector<Guess> guesses = {
        {{{"rows_per_tile", (has_many && own.is_causal) || width == 1 ? 8 : 6},
          {"vectors_per_tile", width},
          {"key_block", 96},
          {"few_rows", isa.lanes / 4},
          {"copy_keys", crowds_cache(own.pitches[1]) || crowds_cache(own.pitches[2])},
          {"unroll", 4},
          {"threads", threads},
          {"tasks_per_thread", workload.macs() > 50'000'000 ? 4 : 1}},
         0.6 * static_cast<double>(workload.macs()) / static_cast<double>(isa.lanes * threads)}};
    vary_first(guesses, {{"rows_per_tile", has_many ? 8 : 4}, {"vectors_per_tile", 3}});
    vary_first(guesses, {{"copy_keys", 1 - number(guesses[0].config, "copy_keys")}});
    vary_first(guesses, {{"key_block", 256}});
    if (own.is_causal) vary_first(guesses, {{"vectors_per_tile", 3 - width}});
    vary_first(guesses, {{"rows_per_tile", 4}, {"vectors_per_tile", 2}, {"key_block", 128}});
    vary_first(guesses, {{"few_rows", isa.lanes / 2}});
    return guesses;
  }

  Program generate(const Workload& workload, const Target& target,
                   const Config& config) const override {
    const auto& own = workload.get<Attention>();
    const Isa& isa = isa_named(target.isa);
    const int64_t scratch = attention_scratch_bytes(own, config, isa.lanes);
    const bool has_fill = std::isfinite(own.fill);
    Constants constants = {
        {"LANES", isa.lanes},
        {"TYPE", static_cast<int64_t>(workload.out)},
        {"HEADS", own.heads},
        {"KV_HEADS", own.kv_heads},
        {"DIM", own.dim},
        {"VALUE_DIM", own.value_dim},
        {"QUERY_PITCH", own.pitches[0]},
        {"KEY_PITCH", own.pitches[1]},
        {"VALUE_PITCH", own.pitches[2]},
        {"OUT_PITCH", own.pitches[3]},
        {"NUMBERS", std::vector<double>{own.scale, own.softcap, has_fill ? own.fill : 0}},
        {"HAS_FILL", has_fill},
        {"CAUSAL", own.is_causal},
        {"MASK", static_cast<int64_t>(own.mask)},
        {"MASK_BY_BATCH", own.mask_axes[0]},
        {"MASK_BY_HEAD", own.mask_axes[1]},
        {"MASK_BY_QUERY", own.mask_axes[2]},
        {"EMPTY_IS_ZERO", own.empty == EmptyRows::zero},
        {"SCRATCH_BYTES", scratch}};
    add_size(workload, "batch", "BATCH", own.batch, constants);
    add_size(workload, "q", "Q", own.q, constants);
    add_size(workload, "kv", "KV", own.kv, constants);
    add_knobs(config, constants);
    const int64_t threads = number(config, "threads");
    const int64_t count = threads * (threads > 1 ? number(config, "tasks_per_thread") : 1);
    TaskGrid({1, count}, {}, count, 1).add_to(constants);
    constants.erase("TASKS_PER_THREAD");
    constexpr std::array kArguments = {Role::query,  Role::key,       Role::value, Role::mask,
                                       Role::output, Role::workspace, Role::sizes};
    Program program{
        .code = code_of("kernels/cpu/attention/device.cc", std::move(constants),
                        Arithmetic::plain(workload, isa).features),
        .run = {{"hone_run", arguments_for(workload, kArguments, Stage::run), {count}, {threads}}},
        .workload = workload};
    add_buffers(program, Regions().bytes(), scratch * threads);
    return program;
  }
};

}  // namespace

const Family& attention_family() {
  static const AttentionFamily family;
  return family;
}

}  // namespace hone::cpu
