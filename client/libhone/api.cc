// The C functions. They check their arguments, and turn exceptions into statuses.
#include <hone/hone.h>

#include "client/libhone/loader.h"
#include "client/libhone/model.h"
#include "client/libhone/signature.h"
#include "kernels/cpu/loaded_openmp.h"
#include "kernels/lookup/named_kernels.h"
#include "kernels/runtime/layer.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

thread_local std::string last_error;

template <class Action>
hone_status guarded(const Action& action) try {
  action();
  return HONE_OK;
} catch (const Error& error) {
  last_error = error.what();
  if (error.kind() == ErrorKind::not_found) return HONE_NO_MATCH;
  return error.kind() == ErrorKind::bad_input ? HONE_BAD_INPUT : HONE_FAILED;
} catch (const std::exception& error) {
  last_error = error.what();
  return HONE_FAILED;
}

template <class T>
T* given(T* pointer, const char* what) {
  if (pointer == nullptr) reject("{} is null", what);
  return pointer;
}

// `*result` is null after a failure, so that freeing it is always right.
template <class T, class Make>
hone_status create(T** result, const Make& make) {
  return guarded([&] {
    *given(result, "the pointer for the result") = nullptr;
    *result = make();
  });
}

std::span<const DLTensor> array_of(const DLTensor* tensors, size_t count, const char* what) {
  return {count == 0 ? tensors : given(tensors, what), count};
}

void give_shape(const Shape& shape, hone_shape* result) {
  if (shape.size() > HONE_MOST_AXES) fail("the shape has {} axes", shape.size());
  given(result, "the pointer for the result")->ndim = static_cast<int32_t>(shape.size());
  std::ranges::copy(shape, result->sizes);
}

class Description : public hone_best {
 public:
  explicit Description(const Answer& answer, const std::string& step = "")
      : texts_{to_text(answer.problem.workload),
               answer.problem.target.name(),
               name(answer.match),
               name(answer.problem.cache),
               answer.kernel.candidate.family,
               to_text(answer.kernel.candidate.config),
               answer.note,
               step} {
    size_t next = 0;
    for (const char** text : {&workload, &target, &match, &cache, &family, &config, &note, &node})
      *text = texts_[next++].c_str();
    time_us = answer.match == Match::exact ? answer.kernel.time_us : 0;
    error = answer.match == Match::exact ? answer.kernel.error : 0;
  }
  Description(const Description&) = delete;
  Description& operator=(const Description&) = delete;

 private:
  std::array<std::string, 8> texts_;
};

}  // namespace
}  // namespace hone

// A model keeps the deployment, for the sizes that it plans later.
struct hone_snapshot {
  std::shared_ptr<const hone::Deployment> deployment;
};

struct hone_kernel {
  explicit hone_kernel(hone::LoadedCode loaded)
      : code(std::move(loaded)),
        best(code.answer),
        signature(
            std::make_shared<hone::Signature>(code.answer.kernel.program.workload, code.device)) {}

  hone::LoadedCode code;
  hone::Description best;
  std::shared_ptr<const hone::Signature> signature;
};

struct hone_layer {
  std::shared_ptr<const hone::Signature> signature;
  bool is_on_host;
  hone::DeployedLayer layer;
};

struct hone_model {
  hone_model(const hone_snapshot& snapshot, const char* path, const char* options)
      : model(snapshot.deployment, path, hone::parse_model_request(options)) {
    const hone::DeployedModel::Planned& plan = model.first_plan();
    if (!plan) return;
    for (const hone::graph::PlanStep& step : plan->steps())
      steps.emplace_back(plan->answer_for(step), step.name);
  }

  hone::DeployedModel model;
  std::deque<hone::Description> steps;
};

using namespace hone;

const char* hone_version() { return HONE_VERSION; }

const char* hone_last_error() { return last_error.c_str(); }

hone_status hone_open(const char* path, hone_snapshot** snapshot) {
  return create(snapshot, [&] {
    return new hone_snapshot{path == nullptr ? std::make_shared<Deployment>()
                                             : std::make_shared<Deployment>(path)};
  });
}

void hone_close(hone_snapshot* snapshot) { delete snapshot; }

hone_status hone_record_misses(hone_snapshot* snapshot, const char* path) {
  return guarded([&] {
    given(snapshot, "snapshot")->deployment->misses().record_in(path == nullptr ? "" : path);
  });
}

hone_status hone_lookup(const hone_snapshot* snapshot, const char* workload, const char* options,
                        const hone_best** best) {
  return create(best, [&] {
    const char* text = given(workload, "workload");
    const Deployment& deployment = *given(snapshot, "snapshot")->deployment;
    const auto [parsed, request] = deployment.read(text, options == nullptr ? "" : options);
    return new Description(deployment.describe(deployment.query_for(parsed, request), request));
  });
}

void hone_best_free(const hone_best* best) { delete static_cast<const Description*>(best); }

hone_status hone_load(const hone_snapshot* snapshot, const char* workload, const char* options,
                      hone_kernel** kernel) {
  return create(kernel, [&] {
    const char* text = given(workload, "workload");
    const Deployment& deployment = *given(snapshot, "snapshot")->deployment;
    const auto [parsed, request] = deployment.read(text, options == nullptr ? "" : options);
    const Query query =
        deployment.query_for(with_definition(deployment.snapshot(), parsed), request);
    return new hone_kernel(load_code(deployment, query, request));
  });
}

void hone_kernel_free(hone_kernel* kernel) { delete kernel; }

const hone_best* hone_kernel_best(const hone_kernel* kernel) {
  return kernel == nullptr ? nullptr : &kernel->best;
}

const hone_tensor* hone_kernel_tensor(const hone_kernel* kernel, hone_use use, size_t index) {
  return kernel == nullptr ? nullptr : kernel->signature->tensor(use, index);
}

int hone_kernel_has_ranges(const hone_kernel* kernel) {
  return kernel != nullptr && kernel->signature->has_ranges() ? 1 : 0;
}

hone_status hone_kernel_output_shape(const hone_kernel* kernel, const DLTensor* inputs,
                                     size_t input_count, size_t index, hone_shape* shape) {
  return guarded([&] {
    give_shape(given(kernel, "kernel")
                   ->signature->output_shape(array_of(inputs, input_count, "inputs"), index),
               shape);
  });
}

hone_status hone_pack(const hone_kernel* kernel, const DLTensor* constants, size_t constant_count,
                      void* stream, hone_layer** layer) {
  return create(layer, [&] {
    const LoadedCode& code = given(kernel, "kernel")->code;
    const Addresses addresses =
        kernel->signature->constants(array_of(constants, constant_count, "constants"));
    const bool is_on_host = is_host(code.device.backend);
    return new hone_layer{kernel->signature, is_on_host,
                          DeployedLayer(code.answer.kernel.program, code.library.path, code.device,
                                        addresses, is_on_host ? nullptr : stream)};
  });
}

void hone_layer_free(hone_layer* layer) { delete layer; }

hone_status hone_run(const hone_layer* layer, const DLTensor* inputs, size_t input_count,
                     const DLTensor* outputs, size_t output_count, void* stream) {
  return guarded([&] {
    Shape sizes;
    const Addresses addresses =
        given(layer, "layer")
            ->signature->arguments(array_of(inputs, input_count, "inputs"),
                                   array_of(outputs, output_count, "outputs"), sizes);
    layer->layer.run(addresses, layer->is_on_host ? nullptr : stream);
  });
}

hone_status hone_run_on(const hone_layer* layer, const DLTensor* inputs, size_t input_count,
                        const DLTensor* outputs, size_t output_count, const hone_threads* threads) {
  return guarded([&] {
    if (!given(layer, "layer")->is_on_host)
      reject("only a layer for the CPU runs on threads; hone_run takes a stream");
    if (threads != nullptr && threads->run == nullptr) reject("the threads' run is null");
    Shape sizes;
    layer->layer.run(layer->signature->arguments(array_of(inputs, input_count, "inputs"),
                                                 array_of(outputs, output_count, "outputs"), sizes),
                     const_cast<hone_threads*>(threads));
  });
}

hone_status hone_model_load(const hone_snapshot* snapshot, const char* path, const char* options,
                            hone_model** model) {
  return create(model, [&] {
    return new hone_model(*given(snapshot, "snapshot"), given(path, "path"),
                          options == nullptr ? "" : options);
  });
}

void hone_model_free(hone_model* model) { delete model; }

const hone_tensor* hone_model_tensor(const hone_model* model, hone_use use, size_t index) {
  return model == nullptr ? nullptr : model->model.tensor(use, index);
}

const hone_best* hone_model_step(const hone_model* model, size_t index) {
  return model == nullptr || index >= model->steps.size() ? nullptr : &model->steps[index];
}

hone_status hone_model_output_shape(const hone_model* model, const DLTensor* inputs,
                                    size_t input_count, size_t index, hone_shape* shape) {
  return guarded([&] {
    give_shape(
        given(model, "model")->model.output_shape(array_of(inputs, input_count, "inputs"), index),
        shape);
  });
}

hone_status hone_model_run(const hone_model* model, const DLTensor* inputs, size_t input_count,
                           const DLTensor* outputs, size_t output_count,
                           const hone_threads* threads) {
  return guarded([&] {
    if (threads != nullptr && threads->run == nullptr) reject("the threads' run is null");
    given(model, "model")
        ->model.run(array_of(inputs, input_count, "inputs"),
                    array_of(outputs, output_count, "outputs"), {threads});
  });
}

hone_status hone_model_run_in(const hone_model* model, const DLTensor* inputs, size_t input_count,
                              const DLTensor* outputs, size_t output_count, void* stream) {
  return guarded([&] {
    given(model, "model")
        ->model.run(array_of(inputs, input_count, "inputs"),
                    array_of(outputs, output_count, "outputs"), {.stream = stream});
  });
}

const hone_threads* hone_openmp_threads() {
  const hone_cpu::OpenMp* runtime = cpu::loaded_openmp();
  if (runtime == nullptr) return nullptr;
  static const hone_threads threads = runtime->threads();
  return &threads;
}
