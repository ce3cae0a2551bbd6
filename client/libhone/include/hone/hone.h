/* libhone: looks up tuned kernels in a snapshot, loads them, and runs them on DLPack tensors.
 *
 *   hone_open -> hone_snapshot -> hone_load -> hone_kernel -> hone_pack -> hone_layer -> hone_run
 *                              -> hone_model_load -> hone_model -> hone_model_run
 *
 * Any function may be called from several threads at once, on the same objects too, except to free
 * one. Each object stays valid after the one that it came from is freed. But for hone_shape and
 * hone_threads, the structs are only ever made by the library, so a later release may add members
 * at their ends. */
#ifndef HONE_HONE_H_
#define HONE_HONE_H_

#include <dlpack/dlpack.h>
#include <stddef.h>
#include <stdint.h>

#define HONE_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hone_status {
  HONE_OK = 0,
  HONE_FAILED = 1,
  HONE_BAD_INPUT = 2,
  HONE_NO_MATCH = 3 /* Only under require=exact or dim=auto. */
} hone_status;

typedef struct hone_snapshot hone_snapshot;
typedef struct hone_kernel hone_kernel; /* Code that has passed its check on this machine. */
typedef struct hone_layer hone_layer;   /* A kernel with its packed weights. */
typedef struct hone_model hone_model;   /* A whole model's kernels and weights. */

typedef struct hone_best {
  const char* workload; /* In canonical form. */
  const char* target;
  const char* match; /* "exact", "compatible", "nearest" or "default". */
  const char* cache; /* "warm" or "cold". */
  const char* family;
  const char* config; /* KNOB=VALUE, with spaces between. */
  const char* note;   /* What is less than perfect about this answer, or "". */
  double time_us;     /* As tuned; 0 unless the match is exact. */
  double error;       /* Likewise. */
  const char* node;   /* For a model's step, the node that it is named after. Else "". */
} hone_best;

typedef enum hone_use {
  HONE_CONSTANT = 0, /* Given once, to hone_pack. */
  HONE_INPUT = 1,
  HONE_OUTPUT = 2
} hone_use;

/* What a kernel asks of a tensor. Bits are packed into uint8. */
typedef struct hone_tensor {
  const char* role; /* "input", "weights", "bias", "residual", "output", "x_scale", ..., or a
                       model's name for it. */
  DLDevice device;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape;
  const int64_t* strides; /* In elements. It is null for a dense, row-major tensor. */
} hone_tensor;

#define HONE_MOST_AXES 24
typedef struct hone_shape {
  int32_t ndim;
  int64_t sizes[HONE_MOST_AXES];
} hone_shape;

#ifndef HONE_THREADS_DEFINED
#define HONE_THREADS_DEFINED
/* The threads that a caller brings for a kernel on the CPU. `run` calls work(job, thread) for one
 * or more numbers below `count`, each at most once, on any threads and in any order. It returns
 * when those calls have. One call does all the work that the others have not begun, and none waits
 * for another. */
typedef struct hone_threads {
  void (*run)(void* pool, int count, void (*work)(void* job, int thread), void* job);
  void* pool;
} hone_threads;
#endif

HONE_API const char* hone_version(void);

/* Why this thread's last failed call failed. Valid until its next one does. */
HONE_API const char* hone_last_error(void);

/* Opens what `hone db snapshot` wrote, read-only. A null path gives an empty snapshot, which serves
 * default configs. A snapshot holds code: trust it as you would a program. */
HONE_API hone_status hone_open(const char* path, hone_snapshot** snapshot);
HONE_API void hone_close(hone_snapshot* snapshot);

/* From now on, appends each workload that has no exact match to this file, once, for `hone tune` to
 * read. A null path ends that. */
HONE_API hone_status hone_record_misses(hone_snapshot* snapshot, const char* path);

/* `options` is null, or words such as "threads=2 cache=cold":
 *   target=cpu|cuda|opencl|NAME  isa=ISA  threads=N  device=N
 *   cache=warm|cold  max_error=E  family=F  plain_sums=1  require=exact */
HONE_API hone_status hone_lookup(const hone_snapshot* snapshot, const char* workload,
                                 const char* options, const hone_best** best);
HONE_API void hone_best_free(const hone_best* best);

/* Looks up a kernel, compiles it unless it is prebuilt or cached, and checks it unless that has
 * been done. If any of that fails it takes another, and says so in its best's note. */
HONE_API hone_status hone_load(const hone_snapshot* snapshot, const char* workload,
                               const char* options, hone_kernel** kernel);
HONE_API void hone_kernel_free(hone_kernel* kernel);

/* These live as long as the kernel. The second gives null past the last tensor of that use. */
HONE_API const hone_best* hone_kernel_best(const hone_kernel* kernel);
HONE_API const hone_tensor* hone_kernel_tensor(const hone_kernel* kernel, hone_use use,
                                               size_t index);

/* Tells whether its workload has ranges. Its tensors above are then the largest. A run takes its
 * sizes from the shapes of its inputs, and one that is outside its range is refused, as
 * HONE_BAD_INPUT. */
HONE_API int hone_kernel_has_ranges(const hone_kernel* kernel);
/* Gives the shape that an output has for these inputs, whose data is not read. */
HONE_API hone_status hone_kernel_output_shape(const hone_kernel* kernel, const DLTensor* inputs,
                                              size_t input_count, size_t index, hone_shape* shape);

/* Tensors come in the order of hone_kernel_tensor. `stream` is null on a CPU, a CUstream in CUDA
 * and a cl_command_queue in OpenCL. The constants are no longer needed once this returns.
 * Those with which an integer result could be wrong are refused, as HONE_BAD_INPUT. */
HONE_API hone_status hone_pack(const hone_kernel* kernel, const DLTensor* constants,
                               size_t constant_count, void* stream, hone_layer** layer);
HONE_API void hone_layer_free(hone_layer* layer);

/* On a GPU it returns once the work is in the stream. */
HONE_API hone_status hone_run(const hone_layer* layer, const DLTensor* inputs, size_t input_count,
                              const DLTensor* outputs, size_t output_count, void* stream);

/* Runs a layer for the CPU on the caller's threads. Null stands for Hone's own, as in hone_run. */
HONE_API hone_status hone_run_on(const hone_layer* layer, const DLTensor* inputs,
                                 size_t input_count, const DLTensor* outputs, size_t output_count,
                                 const hone_threads* threads);

/* Reads an ONNX file and loads it for the CPU or a CUDA GPU, with what `hone compile` has tuned for
 * it. Other workloads get what hone_load would give them. `options` are those of hone_load but for
 * `family`, and also dim=NAME=N, dim=NAME=LOW:HIGH and input_shape=NAME=AxB..., which may repeat.
 *
 * Without a range, sizes that the model and the options leave open are planned when a run first
 * brings them, which may compile kernels. The option plans=N keeps so many of the plans that were
 * used last (4).
 *
 * With dim=auto, sizes beyond the first plan's get ranges that grow as they are needed. Shapes that
 * no range covers give HONE_NO_MATCH until they have recurred, so that the caller can run them
 * another way. With mapped=1 the file is not copied; it may be deleted, but must not change. */
HONE_API hone_status hone_model_load(const hone_snapshot* snapshot, const char* path,
                                     const char* options, hone_model** model);
HONE_API void hone_model_free(hone_model* model);

/* These live as long as the model, and give null past the last. Each step has a best. With ranges
 * the shapes are the largest. An open batch is 1 here, and if any other size is open, each such is
 * -1 and there are no steps. */
HONE_API const hone_tensor* hone_model_tensor(const hone_model* model, hone_use use, size_t index);
HONE_API const hone_best* hone_model_step(const hone_model* model, size_t index);

/* Gives the shape that an output has for these inputs, whose data is not read. */
HONE_API hone_status hone_model_output_shape(const hone_model* model, const DLTensor* inputs,
                                             size_t input_count, size_t index, hone_shape* shape);

/* Tensors come in the order of hone_model_tensor. `threads` is null for Hone's own. An index that
 * is out of range is refused, as HONE_BAD_INPUT. A model on a GPU takes tensors there or on the
 * host, and this waits for it. */
HONE_API hone_status hone_model_run(const hone_model* model, const DLTensor* inputs,
                                    size_t input_count, const DLTensor* outputs,
                                    size_t output_count, const hone_threads* threads);

/* Runs a model on a GPU in this CUstream, which it waits for only if the model has indices to
 * check. */
HONE_API hone_status hone_model_run_in(const hone_model* model, const DLTensor* inputs,
                                       size_t input_count, const DLTensor* outputs,
                                       size_t output_count, void* stream);

/* Gives the threads of the OpenMP runtime that the process has loaded, or null if it has none. */
HONE_API const hone_threads* hone_openmp_threads(void);

#ifdef __cplusplus
}
#endif

#endif /* HONE_HONE_H_ */
