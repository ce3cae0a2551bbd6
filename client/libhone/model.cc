#include "client/libhone/model.h"

#include <malloc.h>

#include <algorithm>

#include "client/libhone/dlpack.h"
#include "client/libhone/growing_ranges.h"

namespace hone {
namespace {

constexpr size_t kMostRemembered = 256;

std::vector<graph::Port> ports_as_stated(const std::vector<StatedPort>& stated) {
  std::vector<graph::Port> ports;
  for (const auto& [name, type, shape, symbols] : stated) {
    const std::optional<Element> element = graph::element_of(type);
    if (!element)
      reject("Hone has no kernels for '{}', which is {}", printable(name), graph::type_text(type));
    ports.push_back({name, {.element = *element, .shape = shape}});
  }
  return ports;
}

// Tells whether a size is open on one of the axes from `first` on.
bool has_open_size(const std::vector<StatedPort>& ports, int64_t first) {
  return std::ranges::any_of(ports, [&](const StatedPort& port) {
    return std::ssize(port.shape) > first &&
           std::count(port.shape.begin() + first, port.shape.end(), -1) > 0;
  });
}

}  // namespace

ModelRequest parse_model_request(std::string_view options) {
  ModelRequest model;
  std::vector<std::string> others;
  for (const std::string& word : split_words(options)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word == "dim=auto") {
      model.grows_ranges = true;
    } else if (word.starts_with("dim=")) {
      add_named_size(value, "dim", model.sizes);
    } else if (word.starts_with("input_shape=")) {
      add_named_shape(value, "input_shape", model.sizes.input_shapes);
    } else if (word.starts_with("plans=")) {
      if (parse_integer(value).value_or(0) < 1)
        reject("plans={} is not a whole number from 1 on", printable(value));
      model.most_plans = std::stoull(value);
    } else if (word.starts_with("mapped=")) {
      model.maps_file = parse_switch("mapped", value);
    } else {
      others.push_back(word);
    }
  }
  // Between two runs of a layer, the rest of the model goes through the caches.
  if (std::ranges::none_of(others,
                           [](const std::string& word) { return word.starts_with("cache="); }))
    others.emplace_back("cache=cold");
  const Request& request = model.request = parse_request(join(others, " "));
  if (!request.settings.family.empty() && request.settings.family != kPlainSums)
    reject("no one family runs a whole model; plain_sums=1 rules out the fast algorithms");
  return model;
}

DeployedModel::DeployedModel(std::shared_ptr<const Deployment> deployment, const Path& file,
                             ModelRequest options)
    : deployment_(std::move(deployment)),
      file_(std::filesystem::absolute(file)),
      options_(std::move(options)),
      bytes_(options_.maps_file ? FileBytes::mapped(file, kMaxModelBytes)
                                : FileBytes(read_file(file, kMaxModelBytes))) {
  const InputSizes& sizes = options_.sizes;
  const StatedPorts settled = stated_ports(bytes_.view(), file, sizes);
  stated_ = options_.grows_ranges ? stated_ports(bytes_.view(), file, {}) : settled;
  is_open_ = (options_.grows_ranges || sizes.ranges.empty()) && has_open_size(stated_.inputs, 0);
  if (sizes.ranges.empty() && has_open_size(settled.inputs, 1)) {
    ports_ = {ports_as_stated(settled.inputs), ports_as_stated(settled.outputs)};
  } else {
    first_ = plan_with(sizes);
    ports_ = {first_->model().inputs, first_->model().outputs};
  }
  const Request& request = options_.request;
  const Device device =
      first_ ? first_->device() : Device{request.choice.backend(), request.device.value_or(0)};
  tensors_ = {described_ports(ports_[0], device), described_ports(ports_[1], device)};
}

DeployedModel::Planned DeployedModel::plan_of(std::shared_ptr<const graph::Lowered> model) const {
  Planned plan = std::make_shared<DeployedPlan>(*deployment_, options_.request, std::move(model));
  // Packing has read all the weights, and made passing copies of them.
  bytes_.release_pages();
  malloc_trim(0);
  return plan;
}

DeployedModel::Planned DeployedModel::plan_with(const InputSizes& sizes) const {
  return plan_of(graph::lower(sizes.ranges, onnx_reader(bytes_, file_, sizes)));
}

const hone_tensor* DeployedModel::tensor(hone_use use, size_t index) const {
  const std::vector<hone_tensor>& list = tensors_[use == HONE_INPUT ? 0 : 1];
  return (use == HONE_INPUT || use == HONE_OUTPUT) && index < list.size() ? &list[index] : nullptr;
}

// A shape may have more or fewer leading ones than the model says.
std::vector<Shape> DeployedModel::shapes_of(std::span<const DLTensor> inputs) const {
  if (inputs.size() != ports_[0].size())
    reject("the model has {} inputs, but {} were given", ports_[0].size(), inputs.size());
  std::vector<Shape> shapes;
  for (const graph::Port& port : ports_[0]) {
    Shape& own = shapes.emplace_back(shape_of(port.name.c_str(), inputs[shapes.size()]));
    while (own.size() > port.tensor.shape.size() && own[0] == 1) own.erase(own.begin());
    while (own.size() < port.tensor.shape.size()) own.insert(own.begin(), 1);
  }
  return shapes;
}

DeployedModel::Planned DeployedModel::cached(const std::vector<Shape>& shapes) const {
  const std::lock_guard lock(mutex_);
  const auto found =
      std::ranges::find_if(plans_, [&](const Planned& plan) { return plan->serves(shapes); });
  if (found == plans_.end()) return nullptr;
  plans_.splice(plans_.begin(), plans_, found);
  return *found;
}

// The result is null if the model takes no ranges that cover the shapes.
DeployedModel::Planned DeployedModel::ranged_plan(const std::vector<Shape>& shapes) const {
  if (!is_host(options_.request.choice.backend())) return nullptr;
  std::vector<InputSizes> choices = sizes_to_try(stated_.inputs, shapes, options_.sizes);
  std::erase_if(choices, [&](const auto& each) { return std::ranges::count(refused_, each) > 0; });
  // Whatever fails below is not tried at each run.
  if (refused_.size() > kMostRemembered) refused_.clear();
  refused_.insert(refused_.end(), choices.begin(), choices.end());
  const std::optional<SizedModel> sized = first_that_plans(bytes_, file_, choices);
  Planned plan = sized ? plan_of(sized->model) : nullptr;
  if (!plan || !plan->serves(shapes)) {
    seems_fixed_ = !has_ranges_ && options_.sizes.ranges.empty();
    return nullptr;
  }
  seems_fixed_ = false;
  has_ranges_ |= !sized->sizes.ranges.empty();
  std::erase(refused_, sized->sizes);
  return plan;
}

// A plan takes seconds to make, which shapes that keep changing would never earn back. So each one
// after the first waits until its shapes have come more often than the one before.
void DeployedModel::require_worth_a_plan(const std::vector<Shape>& shapes) const {
  constexpr int kSightingsForEachPlan = 8;
  if (sightings_.size() > kMostRemembered) sightings_.clear();
  if (++sightings_[shapes] <= kSightingsForEachPlan * fixed_plans_)
    fail(ErrorKind::not_found, "no range covers these shapes, and they are too rare for a plan");
  sightings_.erase(shapes);
  ++fixed_plans_;
}

DeployedModel::Planned DeployedModel::plan_for(const std::vector<Shape>& shapes) const {
  if (!is_open_ || (first_ && first_->serves(shapes))) return first_;
  if (Planned known = cached(shapes)) return known;
  InputSizes sizes = options_.grows_ranges ? InputSizes() : options_.sizes;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const StatedPort& port = stated_.inputs.at(i);
    if (!port.takes(shapes[i]))
      reject("{} has the shape {}, but must be {}, where -1 is any size", printable(port.name),
             shape_text(shapes[i]), shape_text(port.shape));
    sizes.input_shapes[port.name] = shapes[i];
  }
  const std::lock_guard planning(planning_);
  if (Planned known = cached(shapes)) return known;
  // Even a failed try reads the model several times, so one that takes no ranges is seldom tried.
  Planned made = options_.grows_ranges && !seems_fixed_ ? ranged_plan(shapes) : nullptr;
  if (!made && options_.grows_ranges) {
    require_worth_a_plan(shapes);
    made = ranged_plan(shapes);
  }
  if (!made) made = plan_with(sizes);
  const std::lock_guard lock(mutex_);
  plans_.push_front(made);
  if (plans_.size() > options_.most_plans) plans_.pop_back();
  return made;
}

Shape DeployedModel::output_shape(std::span<const DLTensor> inputs, size_t index) const {
  if (index >= ports_[1].size()) reject("the model has no output {}", index);
  const std::vector<Shape> shapes = shapes_of(inputs);
  const Planned plan = plan_for(shapes);
  const graph::Lowered& model = plan->model();
  return model.at({model.outputs[index]}, model.sizes_for(shapes))[0].tensor.shape;
}

void DeployedModel::run(std::span<const DLTensor> inputs, std::span<const DLTensor> outputs,
                        const Runs& runs) const {
  const std::vector<Shape> shapes = shapes_of(inputs);
  const Planned plan = plan_for(shapes);
  plan->run(plan->model().sizes_for(shapes), inputs, outputs, runs);
}

}  // namespace hone
