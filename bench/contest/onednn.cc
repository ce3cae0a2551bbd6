// oneDNN as an entrant, built once for version 3 and once for version 2, which has Winograd. Its
// ways are each layout of the activations for a convolution, and matmul or inner product for a
// GEMM. Constant weights are packed beforehand, and converting the activations is not timed.
#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <oneapi/dnnl/dnnl.hpp>

#include "base/command_line.h"
#include "bench/contest/serve.h"
#include "kernels/verify/seeded_reference.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/workload_text.h"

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

#if DNNL_VERSION_MAJOR >= 3
constexpr std::array kAlgorithms = {dnnl::algorithm::convolution_auto};
Dims dims_of(const Memory::desc& tensor) { return tensor.get_dims(); }
Memory::data_type type_of(const Memory::desc& tensor) { return tensor.get_data_type(); }
void append(dnnl::post_ops& steps, dnnl::algorithm kind, float most) {
  steps.append_eltwise(kind, 0, most);
}
// Empty if oneDNN has no such primitive.
template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const dnnl::primitive_attr& attributes, const Arguments&... all) {
  return typename Primitive::primitive_desc(engine(), all..., attributes, true);
}
#else
constexpr std::array kAlgorithms = {dnnl::algorithm::convolution_direct,
                                    dnnl::algorithm::convolution_winograd};
Dims dims_of(const Memory::desc& tensor) { return tensor.dims(); }
Memory::data_type type_of(const Memory::desc& tensor) { return tensor.data_type(); }
void append(dnnl::post_ops& steps, dnnl::algorithm kind, float most) {
  steps.append_eltwise(1, kind, 0, most);
}
template <class Primitive, class... Arguments>
dnnl::primitive_desc describe(const dnnl::primitive_attr& attributes, const Arguments&... all) {
  return typename Primitive::primitive_desc(typename Primitive::desc(all...), attributes, engine(),
                                            true);
}
#endif

Memory::data_type type_of(Element element) {
  using Type = Memory::data_type;
  static const std::map<Element, Type> types = {
      {Element::f32, Type::f32}, {Element::f16, Type::f16}, {Element::bf16, Type::bf16},
      {Element::s32, Type::s32}, {Element::s8, Type::s8},   {Element::u8, Type::u8}};
  return types.at(element);
}

Memory::desc in_format(const Memory::desc& plain, Tag tag) {
  return {dims_of(plain), type_of(plain), tag};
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
      if (tensor.role == Role::output)
        written = {tensor.shape, type_of(is_float(tensor.element) ? Element::f32 : tensor.element),
                   strides};
    }
  }

  Memory::desc input;
  Memory::desc weights;
  Memory::desc bias;
  Memory::desc output;
  Memory::desc written;  // This is the output as the contest reads it.
};

// Moves the last axis to position `to`.
Memory::desc with_last_axis_at(const Memory::desc& tensor, int to) {
  std::vector<int> places(dims_of(tensor).size());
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

// Its reference code is never the fastest, and would take minutes.
bool is_optimised(const dnnl::primitive_desc& chosen) {
  const std::string_view name = chosen ? chosen.impl_info_str() : "ref";
  return !name.starts_with("ref") && name.find("+ref") == std::string_view::npos;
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
  const auto output = [state, layout = plain.written] {
    const Memory result = reordered(state->memories[2], layout);
    const auto* bytes = static_cast<const std::byte*>(result.get_data_handle());
    return Bytes(bytes, bytes + layout.get_size());
  };
  return {chosen.impl_info_str(), run, output};
}

dnnl::primitive_attr attributes_of(const Workload& workload) {
  dnnl::post_ops steps;
  if (workload.epilogue.activation == Activation::relu)
    append(steps, dnnl::algorithm::eltwise_relu, 0);
  if (workload.epilogue.activation == Activation::relu6)
    append(steps, dnnl::algorithm::eltwise_clip, 6);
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
  Plain plain(workload);
  if (conv.layout == Layout::nhwc) {
    plain.input = with_last_axis_at(plain.input, 1);
    plain.output = with_last_axis_at(plain.output, 1);
    plain.written = with_last_axis_at(plain.written, 1);
  }
  if (conv.groups > 1) {
    Dims dims = dims_of(plain.weights);
    dims[0] /= conv.groups;
    dims.insert(dims.begin(), conv.groups);
    plain.weights = plain.weights.reshape(dims);
  }
  if (conv.transposed) {
    std::vector<int> places(dims_of(plain.weights).size());
    std::iota(places.begin(), places.end(), 0);
    const size_t first = conv.groups > 1 ? 1 : 0;
    std::swap(places[first], places[first + 1]);
    plain.weights = plain.weights.permute_axes(places);
  }
  const auto each = [&](int64_t Axis::*member, int64_t less = 0) {
    Dims values;
    for (const Axis& axis : conv.axes) values.push_back(axis.*member - less);
    return values;
  };
  Dims after = each(&Axis::pad_after);
  for (size_t i = 0; i < after.size(); ++i) after[i] -= conv.axes[i].output_pad;
  std::vector<Contender> ways;
  const auto add_ways = [&]<class Primitive>(dnnl::algorithm algorithm) {
    for (const auto& [from, to] : layouts_of(conv.axes.size())) {
      const dnnl::primitive_desc chosen = describe<Primitive>(
          attributes_of(workload), kInference, algorithm, in_format(plain.input, from),
          workload.weights == Weights::constant ? in_format(plain.weights, Tag::any)
                                                : plain.weights,
          plain.bias, in_format(plain.output, to), each(&Axis::stride), each(&Axis::dilation, 1),
          each(&Axis::pad_before), after);
      if (is_optimised(chosen)) ways.push_back(contender_of(chosen, plain, inputs));
    }
  };
  if (conv.transposed) {
    add_ways.operator()<dnnl::deconvolution_forward>(dnnl::algorithm::deconvolution_direct);
    return ways;
  }
  for (const dnnl::algorithm algorithm : kAlgorithms) {
    // Its Winograd on integers rounds the transformed values, so it computes something else.
    if (algorithm != dnnl::algorithm::convolution_winograd || workload.dtype == DataType::f32)
      add_ways.operator()<dnnl::convolution_forward>(algorithm);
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
    const dnnl::primitive_desc chosen = describe<dnnl::matmul>(
        attributes_of(workload), plain.input,
        packed ? in_format(plain.weights, Tag::any) : plain.weights, plain.output);
    if (is_optimised(chosen)) ways.push_back(contender_of(chosen, plain, inputs));
  }
  if (gemm.batch > 1) return ways;
  plain.weights = with_last_axis_at(plain.weights, 0);
  const dnnl::primitive_desc chosen = describe<dnnl::inner_product_forward>(
      attributes_of(workload), kInference, plain.input,
      constant ? in_format(plain.weights, Tag::any) : plain.weights, plain.output);
  if (is_optimised(chosen)) ways.push_back(contender_of(chosen, plain, inputs));
  return ways;
}

std::vector<Contender> ways_to_run(const Workload& workload, const TensorBytes& inputs) {
  return workload.as<Conv>() != nullptr ? ways_to_run(workload.get<Conv>(), workload, inputs)
                                        : ways_to_run(workload.get<Gemm>(), workload, inputs);
}

// A workload of 16-bit floats may also be run in f32, on operands that were widened beforehand.
std::vector<Contender> widened_ways(const Workload& workload, const TensorBytes& inputs) {
  Workload wide = workload;
  wide.dtype = DataType::f32;
  wide.out = Element::f32;
  TensorValues values;
  for (const auto& [role, bytes] : inputs) values[role] = decode(tensor_of(workload, role), bytes);
  return ways_to_run(wide, encode(wide, values));
}

void enter(Workload workload, const Path& folder) {
  TensorBytes inputs;
  if (workload.dtype == DataType::b1) {
    // oneDNN has no 1-bit kernels, so those are set against its u8s8.
    workload.dtype = DataType::u8s8;
    inputs = SeededReference(workload).inputs();
  } else {
    for (const Tensor& tensor : tensors_of(workload)) {
      if (tensor.use == Use::output) continue;
      const std::string file = read_file(folder / name(tensor.role), tensor.bytes());
      const auto bytes = std::as_bytes(std::span(file));
      inputs[tensor.role].assign(bytes.begin(), bytes.end());
    }
  }
  const dnnl::version_t* version = dnnl::version();
  std::vector<Contender> ways = ways_to_run(workload, inputs);
  if (workload.dtype == DataType::f16 || workload.dtype == DataType::bf16)
    std::ranges::copy(widened_ways(workload, inputs), std::back_inserter(ways));
  serve(ways, folder,
        {{"version", fmt::format("{}.{}.{}", version->major, version->minor, version->patch)}});
}

}  // namespace
}  // namespace hone::bench

int main(int argc, char** argv) try {
  if (argc != 3) hone::reject("give a workload and a folder");
  hone::bench::enter(hone::parse_workload(argv[1]), argv[2]);
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-entrant-onednn", error);
}
