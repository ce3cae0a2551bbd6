#include "client/libhone/model.h"

#include <algorithm>

#include "client/libhone/dlpack.h"

namespace hone {
namespace {

std::vector<graph::Port> ports_as_stated(const std::vector<StatedPort>& stated) {
  std::vector<graph::Port> ports;
  for (const auto& [name, type, shape] : stated) {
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

DeployedModel::DeployedModel(std::shared_ptr<const Deployment> deployment, const Path& file,
                             std::string_view options)
    : deployment_(std::move(deployment)), file_(std::filesystem::absolute(file)) {
  parse(options);
  bytes_ = std::make_shared<const std::string>(read_file(file, kMaxModelBytes));
  stated_ = stated_ports(*bytes_, file, sizes_);
  is_open_ = sizes_.ranges.empty() && has_open_size(stated_.inputs, 0);
  if (is_open_ && has_open_size(stated_.inputs, 1)) {
    ports_ = {ports_as_stated(stated_.inputs), ports_as_stated(stated_.outputs)};
  } else {
    first_ = plan_with(sizes_);
    ports_ = {first_->model().inputs, first_->model().outputs};
  }
  tensors_ = {described_ports(ports_[0]), described_ports(ports_[1])};
}

void DeployedModel::parse(std::string_view options) {
  std::vector<std::string> others;
  for (const std::string& word : split_words(options)) {
    const std::string value = word.substr(word.find('=') + 1);
    if (word.starts_with("dim=")) {
      add_named_size(value, "dim", sizes_);
    } else if (word.starts_with("input_shape=")) {
      add_named_shape(value, "input_shape", sizes_.input_shapes);
    } else if (word.starts_with("plans=")) {
      if (parse_integer(value).value_or(0) < 1)
        reject("plans={} is not a whole number from 1 on", printable(value));
      most_plans_ = std::stoull(value);
    } else {
      others.push_back(word);
    }
  }
  // Between two runs of a layer, the rest of the model goes through the caches.
  if (std::ranges::none_of(others,
                           [](const std::string& word) { return word.starts_with("cache="); }))
    others.emplace_back("cache=cold");
  request_ = parse_request(join(others, " "));
  if (!is_host(request_.choice.backend())) reject("a whole model runs on a CPU");
  if (!request_.settings.family.empty() && request_.settings.family != kPlainSums)
    reject("no one family runs a whole model; plain_sums=1 rules out the fast algorithms");
}

DeployedModel::Planned DeployedModel::plan_with(const InputSizes& sizes) const {
  return std::make_shared<DeployedPlan>(
      *deployment_, request_, graph::lower(sizes.ranges, onnx_reader(bytes_, file_, sizes)));
}

const hone_tensor* DeployedModel::tensor(hone_use use, size_t index) const {
  const std::vector<hone_tensor>& list = tensors_[use == HONE_INPUT ? 0 : 1];
  return (use == HONE_INPUT || use == HONE_OUTPUT) && index < list.size() ? &list[index] : nullptr;
}

std::vector<const Answer*> DeployedModel::answers() const {
  return first_ ? first_->answers() : std::vector<const Answer*>();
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
      std::ranges::find_if(plans_, [&](const auto& entry) { return entry.first == shapes; });
  if (found == plans_.end()) return nullptr;
  plans_.splice(plans_.begin(), plans_, found);
  return found->second;
}

DeployedModel::Planned DeployedModel::plan_for(const std::vector<Shape>& shapes) const {
  const auto shape_in = [](const graph::Port& port) { return port.tensor.shape; };
  if (!is_open_ || (first_ && std::ranges::equal(shapes, ports_[0], {}, {}, shape_in)))
    return first_;
  if (Planned known = cached(shapes)) return known;
  InputSizes sizes = sizes_;
  for (size_t i = 0; i < shapes.size(); ++i) {
    const auto& [name, type, stated] = stated_.inputs.at(i);
    if (!stated_.inputs[i].takes(shapes[i]))
      reject("{} has the shape {}, but must be {}, where -1 is any size", printable(name),
             shape_text(shapes[i]), shape_text(stated));
    sizes.input_shapes[name] = shapes[i];
  }
  const std::lock_guard planning(planning_);
  if (Planned known = cached(shapes)) return known;
  Planned made = plan_with(sizes);
  const std::lock_guard lock(mutex_);
  plans_.emplace_front(shapes, made);
  if (plans_.size() > most_plans_) plans_.pop_back();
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
                        const hone_threads* threads) const {
  const std::vector<Shape> shapes = shapes_of(inputs);
  const Planned plan = plan_for(shapes);
  plan->run(plan->model().sizes_for(shapes), inputs, outputs, threads);
}

}  // namespace hone
