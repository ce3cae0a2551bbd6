#include "kernels/gpu/gemv/family.h"

#include <bit>

#include "kernels/gpu/implicit_gemm.h"

namespace hone::gpu {
namespace {

constexpr int64_t kMostRows = 16;
constexpr int64_t kMostThreadRows = 8;
constexpr int64_t kMostHeld = 40;

class FewRows final : public Multiplier {
 public:
  FewRows(const Matrices& matrices, const Workload& workload, const Target& target)
      : Multiplier(matrices),
        target_(target),
        traits_(traits_of(target)),
        rows_(ceil_div(matrices.rows, ceil_div(matrices.rows, kMostThreadRows))),
        is_float_(is_float(workload.dtype.input)),
        has_halves_(element_bytes(workload.dtype.input) == 2),
        lies_across_(is_float_ && workload.weights == Weights::dynamic &&
                     !Convolution(workload).weights_by_output) {}

  Space space(std::vector<Knob> own) const override {
    own.insert(own.end(),
               {number_knob("columns_per_thread", up_to({1, 2, 4, 8}, matrices_.columns)),
                number_knob("column_threads", {1, 2, 4, 8, 16, 32}),
                number_knob("depth_threads", up_to({1, 2, 4, 8, 16, 32, 64, 128, 256}, steps())),
                number_knob("load_words", {1, 4}), number_knob("unroll", {1, 2, 4}),
                number_knob("split_k", splits())});
    return {
        std::move(own),
        {{{"columns_per_thread", "column_threads", "depth_threads"},
          fmt::format(
              "a block has 32 to 256 threads, whose sums fit shared memory, with at most {} each",
              kMostHeld),
          [self = *this](auto values) { return self.fits(values[0], values[1] * values[2]); }}}};
  }

  std::vector<Guess> guesses() const override {
    std::vector<Guess> guesses;
    const int64_t threads = std::max<int64_t>(traits_.group_threads, 32);
    for (const int64_t columns : up_to({1, 2, 4, 8}, matrices_.columns)) {
      if (!fits(columns, threads)) continue;
      std::vector<Guess> alike;
      for (int64_t across = 1; across <= 32; across *= 2) {
        for (const int64_t split : guessed_splits()) {
          const Config config = {
              {"columns_per_thread", columns},         {"column_threads", across},
              {"depth_threads", threads / across},     {"load_words", 4},
              {"unroll", rows_ * columns > 8 ? 1 : 2}, {"split_k", split}};
          alike.push_back({config, cycles(config)});
        }
      }
      guesses.push_back(fastest(alike, 1)[0]);
    }
    return guesses;
  }

  void launch(const Config& config, std::vector<std::string> arguments,
              Blueprint& blueprint) const override {
    const int64_t threads = threads_of(config);
    blueprint.constants.insert({{"ROWS", matrices_.rows},
                                {"GROUP_WORDS", tap_words(config)},
                                {"BLOCK_ROWS", rows_},
                                {"BLOCK_COLUMNS", block_columns(config)},
                                {"THREADS", threads},
                                {"RASTER", ceil_div(matrices_.rows, rows_)}});
    blueprint.run({"multiply",
                   std::move(arguments),
                   {blocks(config)},
                   {threads},
                   held(number(config, "columns_per_thread")) * threads * kWordBytes});
  }

 private:
  static int64_t threads_of(const Config& config) {
    return number(config, "column_threads") * number(config, "depth_threads");
  }
  static int64_t block_columns(const Config& config) {
    return number(config, "column_threads") * number(config, "columns_per_thread");
  }
  int64_t blocks(const Config& config) const {
    return matrices_.parts * ceil_div(matrices_.rows, rows_) *
           ceil_div(matrices_.columns, block_columns(config)) * number(config, "split_k");
  }
  int64_t held(int64_t columns) const { return rows_ * (columns + (is_float_ ? 0 : 1)); }
  bool fits(int64_t columns, int64_t threads) const {
    return threads >= 32 && threads <= 256 && held(columns) <= kMostHeld &&
           held(columns) * threads * kWordBytes <= traits_.shared_bytes;
  }

  // A multiprocessor is bound by its instructions, by L2, or by waiting for each round of loads.
  double cycles(const Config& config) const {
    const int64_t columns = number(config, "columns_per_thread");
    const int64_t depth = number(config, "depth_threads");
    const int64_t splits = number(config, "split_k");
    const int64_t each = ceil_div(blocks(config), std::max(target_.units, 1));
    const double together = real(std::min(each, 1024 / threads_of(config)));
    const double warps = real(threads_of(config)) / 32;
    const double rounds = real(ceil_div(steps(), 4 * depth * splits));
    const int64_t words =
        4 * (has_halves_ ? 2 * (rows_ * columns + rows_ + columns) : rows_ * columns);
    const double issue =
        std::max(real(words + 2 * (rows_ + columns) + 4) / 4, real(4 * (rows_ + columns))) * warps;
    // Short runs use L2 badly.
    const double run =
        lies_across_ ? real(block_columns(config)) / (has_halves_ ? 2 : 1) : real(4 * depth);
    const double loads = real(4 * depth * block_columns(config)) / 10 * (1 + 4 / run);
    const double wait = 700 / real(number(config, "unroll")) / together;
    const double adding = real(std::bit_width(static_cast<uint64_t>(depth))) *
                          (real(held(columns)) * warps + 60 / together);
    return kLaunchCycles + split_cycles(splits, target_) +
           real(each) * (rounds * std::max({issue, loads, wait}) + adding + 600 / together);
  }

  Target target_;
  Traits traits_;
  int64_t rows_;  // A thread has so many.
  bool is_float_;
  bool has_halves_;
  bool lies_across_;
};

class GemvFamily final : public ImplicitGemm {
 public:
  GemvFamily() : ImplicitGemm("kernels/gpu/gemv/device.cc", 2) {}

  std::string name() const override { return "gemv"; }
  bool runs_on(BackendId backend) const override { return backend != BackendId::cpu; }
  std::optional<std::string> refusal(const Workload& workload, const Target&) const override {
    if (matrices_of(workload, 1).rows <= kMostRows) return std::nullopt;
    return fmt::format("at most {} rows or output pixels", kMostRows);
  }

  std::unique_ptr<Multiplier> multiplier(const Matrices& matrices, const Workload& workload,
                                         const Target& target) const override {
    return std::make_unique<FewRows>(matrices, workload, target);
  }

 private:
  int64_t kn_multiple(const Config& config, int64_t) const override {
    return number(config, "columns_per_thread");
  }
};

}  // namespace

const Family& gemv_family() {
  static const GemvFamily family;
  return family;
}

}  // namespace hone::gpu
