// libhone for C++17: the objects of hone.h as values, and its statuses as exceptions. A copy shares
// its object.
#ifndef HONE_HONE_HPP_
#define HONE_HONE_HPP_

#include <hone/hone.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace hone {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  explicit Error(hone_status status) : std::runtime_error(hone_last_error()), status_(status) {}
  hone_status status() const { return status_; }

 private:
  hone_status status_;
};

namespace detail {
inline void check(hone_status status) {
  if (status != HONE_OK) throw Error(status);
}
}  // namespace detail

// `data` as the tensor that a kernel asks for. It lives as long as that kernel.
inline DLTensor view(const hone_tensor& as, const void* data) {
  DLTensor tensor{};
  tensor.data = const_cast<void*>(data);
  tensor.device = as.device;
  tensor.ndim = as.ndim;
  tensor.dtype = as.dtype;
  tensor.shape = const_cast<int64_t*>(as.shape);
  tensor.strides = const_cast<int64_t*>(as.strides);
  return tensor;
}

class Layer {
 public:
  void run(const std::vector<DLTensor>& inputs, const std::vector<DLTensor>& outputs,
           void* stream = nullptr) const {
    detail::check(hone_run(layer_.get(), inputs.data(), inputs.size(), outputs.data(),
                           outputs.size(), stream));
  }

 private:
  friend class Kernel;
  explicit Layer(hone_layer* layer) : layer_(layer, hone_layer_free) {}

  std::shared_ptr<hone_layer> layer_;
};

class Kernel {
 public:
  const hone_best& best() const { return *hone_kernel_best(kernel_.get()); }

  std::vector<hone_tensor> tensors(hone_use use) const {
    std::vector<hone_tensor> all;
    while (const hone_tensor* next = hone_kernel_tensor(kernel_.get(), use, all.size()))
      all.push_back(*next);
    return all;
  }

  std::vector<int64_t> output_shape(const std::vector<DLTensor>& inputs, size_t index = 0) const {
    hone_shape shape{};
    detail::check(
        hone_kernel_output_shape(kernel_.get(), inputs.data(), inputs.size(), index, &shape));
    return {shape.sizes, shape.sizes + shape.ndim};
  }

  Layer pack(const std::vector<DLTensor>& constants, void* stream = nullptr) const {
    hone_layer* layer = nullptr;
    detail::check(hone_pack(kernel_.get(), constants.data(), constants.size(), stream, &layer));
    return Layer(layer);
  }

 private:
  friend class Snapshot;
  explicit Kernel(hone_kernel* kernel) : kernel_(kernel, hone_kernel_free) {}

  std::shared_ptr<hone_kernel> kernel_;
};

class Model {
 public:
  std::vector<hone_tensor> tensors(hone_use use) const {
    std::vector<hone_tensor> all;
    while (const hone_tensor* next = hone_model_tensor(model_.get(), use, all.size()))
      all.push_back(*next);
    return all;
  }

  std::vector<int64_t> output_shape(const std::vector<DLTensor>& inputs, size_t index = 0) const {
    hone_shape shape{};
    detail::check(
        hone_model_output_shape(model_.get(), inputs.data(), inputs.size(), index, &shape));
    return {shape.sizes, shape.sizes + shape.ndim};
  }

  void run(const std::vector<DLTensor>& inputs, const std::vector<DLTensor>& outputs,
           const hone_threads* threads = nullptr) const {
    detail::check(hone_model_run(model_.get(), inputs.data(), inputs.size(), outputs.data(),
                                 outputs.size(), threads));
  }

  void run_in(const std::vector<DLTensor>& inputs, const std::vector<DLTensor>& outputs,
              void* stream) const {
    detail::check(hone_model_run_in(model_.get(), inputs.data(), inputs.size(), outputs.data(),
                                    outputs.size(), stream));
  }

 private:
  friend class Snapshot;
  explicit Model(hone_model* model) : model_(model, hone_model_free) {}

  std::shared_ptr<hone_model> model_;
};

class Snapshot {
 public:
  // An empty one, which serves default configs.
  Snapshot() : snapshot_(open(nullptr), hone_close) {}
  explicit Snapshot(const std::string& path) : snapshot_(open(path.c_str()), hone_close) {}

  void record_misses(const std::string& path) const {
    detail::check(hone_record_misses(snapshot_.get(), path.c_str()));
  }

  std::shared_ptr<const hone_best> lookup(const std::string& workload,
                                          const std::string& options = "") const {
    const hone_best* best = nullptr;
    detail::check(hone_lookup(snapshot_.get(), workload.c_str(), options.c_str(), &best));
    return {best, hone_best_free};
  }

  Kernel load(const std::string& workload, const std::string& options = "") const {
    hone_kernel* kernel = nullptr;
    detail::check(hone_load(snapshot_.get(), workload.c_str(), options.c_str(), &kernel));
    return Kernel(kernel);
  }

  Model load_model(const std::string& path, const std::string& options = "") const {
    hone_model* model = nullptr;
    detail::check(hone_model_load(snapshot_.get(), path.c_str(), options.c_str(), &model));
    return Model(model);
  }

 private:
  static hone_snapshot* open(const char* path) {
    hone_snapshot* snapshot = nullptr;
    detail::check(hone_open(path, &snapshot));
    return snapshot;
  }

  std::shared_ptr<hone_snapshot> snapshot_;
};

}  // namespace v1
}  // namespace hone

#endif  // HONE_HONE_HPP_
