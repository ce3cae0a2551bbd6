// What convolutions and GEMMs have in common: each output is a sum of inputs times weights,
// followed by an epilogue. They share their types, their quantisation and their definition. See
// docs/types.md.
#pragma once

#include <array>

#include "schema/ops/fields.h"
#include "schema/ops/operator.h"

namespace hone {

class Windows;

class ProductOperator : public Operator {
 public:
  std::vector<std::string_view> keys() const final;
  Workload parse(const Fields& fields) const final;
  std::string text(const Workload& workload) const final;
  void validate(const Workload& workload) const final;
  std::vector<Tensor> operands(const Workload& workload) const final;
  double distance(const Workload& a, const Workload& b) const final;

  // The steps that ONNX and MXNet take in float32 are taken so here, since integers must match
  // theirs exactly. An 8-bit output is not rounded if it is reached through a residual or a smooth
  // activation, where no standard fixes the last bit before the rounding.
  void evaluate(const Workload& workload, const TensorViews& inputs,
                const TakeOutputs& take) const final;
  TensorValues scalar_results(const Workload& workload, const TensorViews& inputs) const final;
  double allowed_roundings(const Workload& workload) const final;

  // Signed weights mostly have zero points of 0, and kernels take a shorter way for those. So that
  // is what is timed, and other zero points are a second set.
  int test_sets(const Workload& workload) const final;
  TensorValues test_values(const Workload& workload, int set, uint64_t seed) const final;

  const ProductOperator* product() const final { return this; }

  virtual int64_t reduction_length(const Workload& workload) const = 0;
  virtual Windows windows(const Workload& workload) const = 0;
  // Tells whether the operand `factors` has one for each channel of each sample's input.
  virtual bool scales_input(const Workload&) const { return false; }

 private:
  // These are the parts of the methods above that concern the attributes alone.
  virtual std::vector<std::string_view> own_keys() const = 0;
  virtual Attributes parse_attributes(const Fields& fields) const = 0;
  virtual std::string attributes_text(const Workload& workload) const = 0;
  virtual void validate_attributes(const Workload& workload) const = 0;
  virtual double attributes_distance(const Workload& a, const Workload& b) const = 0;
  // Gives the input, the weights and the output.
  virtual std::array<Tensor, 3> factors_and_output(const Workload& workload) const = 0;
  // Gives the number of multiply-adds in floating point, since the exact one may overflow.
  virtual double rough_steps(const Workload& workload) const = 0;
  virtual bool takes_ranges() const { return false; }
};

// These two throw for a workload that is no sum of products.
const ProductOperator& product_of(const Workload& workload);
// One output sums at most so many products.
int64_t reduction_length(const Workload& workload);
inline int64_t out_channels(const Workload& workload) {
  return workload.op().out_channels(workload);
}

Epilogue parse_epilogue(const std::string& text);
std::string epilogue_text(const Epilogue& epilogue);
double activate(Activation activation, double x);

}  // namespace hone
