#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
#include "schema/rpc/convert.h"
#include "schema/workload_rules.h"
#include "schema/workload_text.h"

namespace hone::rpc {
namespace {

int64_t or_one(int64_t value) { return value == 0 ? 1 : value; }

void write(const Conv& conv, v1::Workload& workload) {
  v1::Conv& message = *workload.mutable_conv();
  message.set_transposed(conv.transposed);
  message.set_n(conv.n);
  message.set_c(conv.c);
  message.set_k(conv.k);
  message.set_groups(conv.groups);
  message.set_layout(enum_message<v1::Layout>(conv.layout));
  message.set_changes_layout(conv.changes_layout);
  for (const Axis& axis : conv.axes) {
    v1::Axis& entry = *message.add_axes();
    entry.set_size(axis.in);
    entry.set_filter(axis.filter);
    entry.set_stride(axis.stride);
    entry.set_dilation(axis.dilation);
    entry.set_pad_before(axis.pad_before);
    entry.set_pad_after(axis.pad_after);
    entry.set_output_pad(axis.output_pad);
  }
}

void write(const Gemm& gemm, v1::Workload& workload) {
  v1::Gemm& message = *workload.mutable_gemm();
  message.set_m(gemm.m);
  message.set_n(gemm.n);
  message.set_k(gemm.k);
  message.set_batch(gemm.batch);
  message.set_a_transposed(gemm.a == StorageA::km);
  message.set_b_transposed(gemm.b == StorageB::nk);
}

Conv read_conv(const v1::Conv& message) {
  Conv conv{message.transposed(),
            or_one(message.n()),
            message.c(),
            message.k(),
            or_one(message.groups()),
            {},
            read_enum<Layout>("layout", message.layout()),
            message.changes_layout()};
  for (const v1::Axis& axis : message.axes()) {
    if (message.pad_same() && (axis.pad_before() != 0 || axis.pad_after() != 0)) {
      reject("pad_same cannot go with an axis's own pad");
    }
    conv.axes.push_back({axis.size(), axis.filter(), or_one(axis.stride()), or_one(axis.dilation()),
                         axis.pad_before(), axis.pad_after(), axis.output_pad()});
  }
  if (message.pad_same()) pad_to_same(conv);
  return conv;
}

Workload read_typed(const v1::Workload& message) {
  Workload workload;
  if (message.has_conv()) {
    workload.attributes = read_conv(message.conv());
  } else {
    const v1::Gemm& gemm = message.gemm();
    workload.attributes = Gemm{gemm.m(),
                               gemm.n(),
                               gemm.k(),
                               or_one(gemm.batch()),
                               gemm.a_transposed() ? StorageA::km : StorageA::mk,
                               gemm.b_transposed() ? StorageB::nk : StorageB::kn};
  }
  workload.weights = read_enum<Weights>("weights", message.weights());
  if (!v1::DataType_IsValid(message.dtype()))
    reject("dtype has the unknown value {}", int{message.dtype()});
  workload.dtype = kDataTypes.at(message.dtype());
  workload.out = message.out() == v1::ELEMENT_DEFAULT ? default_output(workload.dtype)
                                                      : read_enum<Element>("out", message.out(), 1);
  workload.quant = read_enum<Quant>("quant", message.quant());
  workload.bits = read_enum<Bits>("bits", message.bits());
  workload.epilogue = {message.epilogue().bias(), message.epilogue().add(),
                       read_enum<Activation>("activation", message.epilogue().activation())};
  validate(workload);
  return workload;
}

}  // namespace

v1::Workload to_message(const Workload& workload) {
  v1::Workload message;
  message.set_text(to_text(workload));
  if (has_strides(workload) || workload.has_ranges()) return message;
  if (const auto* conv = workload.as<Conv>(); conv != nullptr && !conv->scales_input)
    write(*conv, message);
  if (const auto* gemm = workload.as<Gemm>()) write(*gemm, message);
  // A workload without a typed form travels as its text alone.
  if (message.op_case() == v1::Workload::OP_NOT_SET) return message;
  message.set_weights(enum_message<v1::Weights>(workload.weights));
  message.set_dtype(
      v1::DataType(std::ranges::find(kDataTypes, workload.dtype) - kDataTypes.begin()));
  message.set_out(enum_message<v1::Element>(workload.out, 1));
  message.set_quant(enum_message<v1::Quant>(workload.quant));
  message.set_bits(enum_message<v1::Bits>(workload.bits));
  v1::Epilogue& epilogue = *message.mutable_epilogue();
  epilogue.set_bias(workload.epilogue.bias);
  epilogue.set_add(workload.epilogue.add);
  epilogue.set_activation(enum_message<v1::Activation>(workload.epilogue.activation));
  return message;
}

Workload read(const v1::Workload& message) {
  if (message.ByteSizeLong() > 4096) reject("a workload may have 4096 bytes");
  if (message.op_case() == v1::Workload::OP_NOT_SET) {
    const bool typed = message.weights() != 0 || message.dtype() != 0 || message.out() != 0 ||
                       message.quant() != 0 || message.bits() != 0 || message.has_epilogue();
    if (typed) reject("a workload with typed fields needs conv or gemm too");
    return parse_workload(message.text());
  }
  Workload workload = read_typed(message);
  if (!message.text().empty() && parse_workload(message.text()) != workload) {
    reject("the workload's text says '{}', but its typed fields say '{}'",
           printable(message.text(), 200), to_text(workload));
  }
  return workload;
}

}  // namespace hone::rpc
