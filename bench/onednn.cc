#include "bench/onednn.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/numbers.h"

namespace hone::bench {
namespace {

using Memory = dnnl::memory;
using Dims = Memory::dims;
using Tag = Memory::format_tag;
constexpr auto kInference = dnnl::prop_kind::forward_inference;

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Memory::data_type type_of(Element element) {
  using Type = Memory::data_type;
  static const std::map<Element, Type> types = {
      {Element::f32, Type::f32}, {Element::f16, Type::f16}, {Element::bf16, Type::bf16},
      {Element::s32, Type::s32}, {Element::s8, Type::s8},   {Element::u8, Type::u8}};
  return types.at(element);
}

Memory::desc in_format(const Memory::desc& plain, Tag tag) {
  return {plain.get_dims(), plain.get_data_type(), tag};
}

// How the caller's tensors lie in memory, with their axes in oneDNN's order.
struct Plain {
  explicit Plain(const Workload& workload) {
    for (const Tensor& tensor : tensors_of(workload)) {
      Dims strides(tensor.shape.size());
      std::exclusive_scan(tensor.shape.rbegin(), tensor.shape.rend(), strides.rbegin(), int64_t{1},
                          std::multiplies());
      (tensor.role == Role::input     ? input
       : tensor.role == Role::weights ? weights
       : tensor.role == Role::bias    ? bias
                                      : output) = {tensor.shape, type_of(tensor.element), strides};
    }
  }

  Memory::desc input;
  Memory::desc weights;
  Memory::desc bias;
  Memory::desc output;
};

// Moves the last axis to position `to`.
Memory::desc with_last_axis_at(const Memory::desc& tensor, int to) {
  std::vector<int> places(tensor.get_ndims());
  std::iota(places.begin(), places.end(), 0);
  std::rotate(places.begin() + to, places.begin() + to + 1, places.end());
  return tensor.permute_axes(places);
}

Memory reordered(Memory from, const Memory::desc& layout) {
  Memory to(layout, engine());
  dnnl::stream stream(engine());
  dnnl::reorder(from, to).execute(stream, from, to);
  stream.wait();
  return to;
}

Contender contender_of(const dnnl::primitive_desc& chosen, const Plain& plain,
                       const TensorBytes& inputs) {
  const auto given = [&](Role role, const Memory::desc& layout) {
    return Memory(layout, engine(), const_cast<std::byte*>(inputs.at(role).data()));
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
  if (inputs.contains(Role::bias)) {
    state->memories.push_back(reordered(given(Role::bias, plain.bias), plain.bias));
    state->arguments.push_back({DNNL_ARG_BIAS, state->memories.back().get()});
  }
  // The C call, because the C++ one builds its argument list anew each time.
  const auto run = [state] {
    dnnl::error::wrap_c_api(
        dnnl_primitive_execute(state->primitive.get(), state->stream.get(),
                               static_cast<int>(state->arguments.size()), state->arguments.data()),
        "oneDNN's primitive failed");
  };
  const auto output = [state, layout = plain.output] {
    const Memory result = reordered(state->memories[2], layout);
    const auto* bytes = static_cast<const std::byte*>(result.get_data_handle());
    return Bytes(bytes, bytes + layout.get_size());
  };
  return {chosen.impl_info_str(), run, output};
}

dnnl::primitive_attr attributes_of(const Workload& workload) {
  dnnl::post_ops steps;
  if (workload.epilogue.activation == Activation::relu)
    steps.append_eltwise(dnnl::algorithm::eltwise_relu, 0, 0);
  if (workload.epilogue.activation == Activation::relu6)
    steps.append_eltwise(dnnl::algorithm::eltwise_clip, 0, 6);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(steps);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// Pairs of layouts for the input and the output.
std::vector<std::pair<Tag, Tag>> layouts_of(size_t rank) {
  const auto pick = [&](std::array<Tag, 3> tags) { return tags[rank - 1]; };
  const Tag first = pick({Tag::ncw, Tag::nchw, Tag::ncdhw});
  const Tag last = pick({Tag::nwc, Tag::nhwc, Tag::ndhwc});
  std::vector<std::pair<Tag, Tag>> pairs = {{Tag::any, Tag::any}, {first, first}, {last, last}};
  for (const Tag blocked : {pick({Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}),
                            pick({Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c}),
                            pick({Tag::nCw4c, Tag::nChw4c, Tag::nCdhw4c})}) {
    pairs.insert(pairs.end(), {{blocked, blocked}, {first, blocked}});
  }
  return pairs;
}

std::vector<Contender> ways_to_run(const Conv& conv, const Workload& workload,
                                   const TensorBytes& inputs) {
  if (conv.transposed) reject("the benchmark takes no deconv");
  Plain plain(workload);
  if (conv.layout == Layout::nhwc) {
    plain.input = with_last_axis_at(plain.input, 1);
    plain.output = with_last_axis_at(plain.output, 1);
  }
  if (conv.groups > 1) {
    Dims dims = plain.weights.get_dims();
    dims[0] /= conv.groups;
    dims.insert(dims.begin(), conv.groups);
    plain.weights = plain.weights.reshape(dims);
  }
  const auto each = [&](int64_t Axis::*member, int64_t less = 0) {
    Dims values;
    for (const Axis& axis : conv.axes) values.push_back(axis.*member - less);
    return values;
  };
  std::vector<Contender> ways;
  for (const auto& [from, to] : layouts_of(conv.axes.size())) {
    const dnnl::convolution_forward::primitive_desc chosen(
        engine(), kInference, dnnl::algorithm::convolution_auto, in_format(plain.input, from),
        workload.weights == Weights::constant ? in_format(plain.weights, Tag::any) : plain.weights,
        plain.bias, in_format(plain.output, to), each(&Axis::stride), each(&Axis::dilation, 1),
        each(&Axis::pad_before), each(&Axis::pad_after), attributes_of(workload), true);
    if (chosen) ways.push_back(contender_of(chosen, plain, inputs));
  }
  return ways;
}

std::vector<Contender> ways_to_run(const Gemm& gemm, const Workload& workload,
                                   const TensorBytes& inputs) {
  if (workload.epilogue.bias) reject("the benchmark takes no GEMM with a bias");
  const bool constant = workload.weights == Weights::constant;
  const int rows_at = gemm.batch > 1 ? 1 : 0;
  Plain plain(workload);
  if (gemm.a == StorageA::km) plain.input = with_last_axis_at(plain.input, rows_at);
  if (gemm.b == StorageB::nk) plain.weights = with_last_axis_at(plain.weights, rows_at);
  std::vector<Contender> ways;
  for (const bool packed : {false, true}) {
    if (packed && !constant) continue;
    const dnnl::matmul::primitive_desc chosen(
        engine(), plain.input, packed ? in_format(plain.weights, Tag::any) : plain.weights,
        plain.output, attributes_of(workload), true);
    if (chosen) ways.push_back(contender_of(chosen, plain, inputs));
  }
  if (gemm.batch > 1) return ways;
  plain.weights = with_last_axis_at(plain.weights, 0);
  const dnnl::inner_product_forward::primitive_desc chosen(
      engine(), kInference, plain.input,
      constant ? in_format(plain.weights, Tag::any) : plain.weights, plain.output,
      attributes_of(workload), true);
  if (chosen) ways.push_back(contender_of(chosen, plain, inputs));
  return ways;
}

}  // namespace

std::string onednn_version() {
  const dnnl::version_t* version = dnnl::version();
  return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

Contender best_onednn(const Workload& workload, const TensorBytes& inputs, int threads) {
  if (workload.quant != Quant::none || workload.epilogue.add ||
      !workload.epilogue.keeps_integers()) {
    reject("the benchmark takes no quant, and of the epilogues only bias, relu and relu6");
  }
  omp_set_num_threads(threads);
  std::vector<Contender> ways = workload.conv() != nullptr
                                    ? ways_to_run(*workload.conv(), workload, inputs)
                                    : ways_to_run(*workload.gemm(), workload, inputs);
  // Its reference code is never the fastest, and would take minutes.
  std::erase_if(ways, [](const Contender& way) { return way.name.starts_with("ref"); });
  if (ways.empty()) fail("oneDNN has no optimised kernel for this workload");
  const std::vector<std::vector<double>> times = interleave(ways, 9);
  const auto fastest = std::min_element(times.begin(), times.end(),
                                        [](auto& a, auto& b) { return median(a) < median(b); });
  return ways[fastest - times.begin()];
}

}  // namespace hone::bench
