#include "bench/onednn.h"

#include <omp.h>

#include <algorithm>
#include <memory>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/numbers.h"

namespace hone::bench {
namespace {

using Memory = dnnl::memory;
using Dims = Memory::dims;
using Tag = Memory::format_tag;
constexpr auto kF32 = Memory::data_type::f32;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Memory::desc in_format(const Memory::desc& plain, Tag tag) { return {plain.get_dims(), kF32, tag}; }

// How the caller's tensors lie in memory.
struct Plain {
  Memory::desc input;
  Memory::desc weights;
  Memory::desc output;
};

Memory reordered(Memory from, const Memory::desc& layout) {
  Memory to(layout, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  return to;
}

Contender contender_of(const dnnl::primitive_desc& chosen, const Plain& plain,
                       const TensorData& inputs) {
  const auto given = [&](Role role, const Memory::desc& layout) {
    return Memory(layout, engine(), const_cast<float*>(inputs.at(role).data()));
  };
  struct State {
    dnnl::primitive primitive;
    dnnl::stream stream;
    std::vector<Memory> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };
  const auto state = std::make_shared<State>(
      State{dnnl::primitive(chosen),
            dnnl::stream(engine()),
            {reordered(given(Role::input, plain.input), chosen.src_desc()),
             reordered(given(Role::weights, plain.weights), chosen.weights_desc()),
             Memory(chosen.dst_desc(), engine()), Memory(chosen.scratchpad_desc(), engine())}});
  state->arguments = {{DNNL_ARG_SRC, state->memories[0].get()},
                      {DNNL_ARG_WEIGHTS, state->memories[1].get()},
                      {DNNL_ARG_DST, state->memories[2].get()},
                      {DNNL_ARG_SCRATCHPAD, state->memories[3].get()}};
  // The C call, because the C++ one builds its argument list anew each time.
  const auto run = [state] {
    dnnl::error::wrap_c_api(dnnl_primitive_execute(state->primitive.get(), state->stream.get(), 4,
                                                   state->arguments.data()),
                            "oneDNN's primitive failed");
  };
  const auto output = [state, layout = plain.output] {
    const Memory result = reordered(state->memories[2], layout);
    const auto* values = static_cast<const float*>(result.get_data_handle());
    return std::vector<float>(values, values + layout.get_size() / sizeof(float));
  };
  return {chosen.impl_info_str(), run, output};
}

dnnl::primitive_attr own_scratchpad() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

std::vector<Contender> ways_to_run(const Conv& conv, bool constant, const TensorData& inputs) {
  if (conv.transposed || conv.groups != 1 || conv.axes.size() != 2) {
    reject("the benchmark takes only 2-D convolutions without groups");
  }
  const Axis& h = conv.axes[0];
  const Axis& w = conv.axes[1];
  const Tag layout = conv.layout == Layout::nhwc ? Tag::nhwc : Tag::nchw;
  const Plain plain = {{{conv.n, conv.c, h.in, w.in}, kF32, layout},
                       {{conv.k, conv.c, h.filter, w.filter}, kF32, Tag::oihw},
                       {{conv.n, conv.k, conv.out(h), conv.out(w)}, kF32, layout}};
  std::vector<Contender> ways;
  for (const auto& [from, to] : {std::pair{Tag::any, Tag::any},
                                 {Tag::nhwc, Tag::nhwc},
                                 {Tag::nChw16c, Tag::nChw16c},
                                 {Tag::nchw, Tag::nChw16c},
                                 {Tag::nChw8c, Tag::nChw8c}}) {
    const dnnl::convolution_forward::primitive_desc chosen(
        engine(), kInference, dnnl::algorithm::convolution_auto, in_format(plain.input, from),
        constant ? in_format(plain.weights, Tag::any) : plain.weights, in_format(plain.output, to),
        {h.stride, w.stride}, {h.dilation - 1, w.dilation - 1}, {h.pad_before, w.pad_before},
        {h.pad_after, w.pad_after}, own_scratchpad(), true);
    if (chosen) ways.push_back(contender_of(chosen, plain, inputs));
  }
  return ways;
}

std::vector<Contender> ways_to_run(const Gemm& gemm, bool constant, const TensorData& inputs) {
  const bool mk = gemm.a == StorageA::mk;
  const bool kn = gemm.b == StorageB::kn;
  std::vector<Contender> ways;
  const auto add_matmuls = [&](const Plain& plain) {
    for (const bool packed : {false, true}) {
      if (packed && !constant) continue;
      const dnnl::matmul::primitive_desc chosen(
          engine(), plain.input, packed ? in_format(plain.weights, Tag::any) : plain.weights,
          plain.output, own_scratchpad());
      ways.push_back(contender_of(chosen, plain, inputs));
    }
  };
  if (gemm.batch > 1) {
    add_matmuls({{{gemm.batch, gemm.m, gemm.k}, kF32, mk ? Tag::abc : Tag::acb},
                 {{gemm.batch, gemm.k, gemm.n}, kF32, kn ? Tag::abc : Tag::acb},
                 {{gemm.batch, gemm.m, gemm.n}, kF32, Tag::abc}});
    return ways;
  }
  Plain plain = {{{gemm.m, gemm.k}, kF32, mk ? Tag::ab : Tag::ba},
                 {{gemm.k, gemm.n}, kF32, kn ? Tag::ab : Tag::ba},
                 {{gemm.m, gemm.n}, kF32, Tag::ab}};
  add_matmuls(plain);
  plain.weights = {{gemm.n, gemm.k}, kF32, kn ? Tag::ba : Tag::ab};
  const dnnl::inner_product_forward::primitive_desc chosen(
      engine(), kInference, plain.input,
      constant ? in_format(plain.weights, Tag::any) : plain.weights, plain.output, own_scratchpad(),
      true);
  if (chosen) ways.push_back(contender_of(chosen, plain, inputs));
  return ways;
}

}  // namespace

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

Contender best_onednn(const Workload& workload, const TensorData& inputs, int threads) {
  if (workload.dtype != DataType::f32 || workload.epilogue != Epilogue{}) {
    reject("the benchmark takes only f32 workloads without an epilogue");
  }
  omp_set_num_threads(threads);
  const bool constant = workload.weights == Weights::constant;
  std::vector<Contender> ways = std::visit(
      [&](const auto& shape) { return ways_to_run(shape, constant, inputs); }, workload.shape);
  // Its reference code is never the fastest, and would take minutes.
  std::erase_if(ways, [](const Contender& way) { return way.name.starts_with("ref"); });
  if (ways.empty()) fail("oneDNN has no optimised kernel for this workload");
  const std::vector<std::vector<double>> times = interleave(ways, 9);
  const auto fastest = std::min_element(times.begin(), times.end(),
                                        [](auto& a, auto& b) { return median(a) < median(b); });
  return ways[fastest - times.begin()];
}

}  // namespace hone::bench
