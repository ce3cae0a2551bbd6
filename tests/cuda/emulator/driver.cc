// The stand-in for libcuda.so.1. It holds its callers to the rules that a real driver does.
#include <dlfcn.h>
#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/cuda/enqueue.h"
#include "tests/cuda/emulator/grid.h"
#include "tests/cuda/emulator/stand_in.h"

namespace hone::cuda {

struct Context {};
struct Event {
  std::chrono::steady_clock::time_point time;
};
struct Graph {
  std::vector<std::function<void()>> steps;
};
struct GraphExec : Graph {};
struct Stream {
  std::unique_ptr<Graph> recording;
};
struct Function {
  void* entry;
  std::string fault;
  // These two are those of postlude.h, if the kernel has them.
  void* packed_entry;
  unsigned (*open)(void**, char*);
  unsigned shared_bytes = 48 << 10;
};
struct Module {
  void* library;
  std::string fault;
  std::map<std::string, Function> functions;
  std::vector<char*> variables;
};

namespace {

using emulator::host;
using emulator::setting;

constexpr int kNoDevice = 100;
constexpr int kInvalidContext = 201;
constexpr int kIllegalAddress = 700;
constexpr int kCapturing = 900;
constexpr size_t kUnmappedBytes = 1 << 20;

// The emulated GPU does one thing at a time.
std::recursive_mutex turn;
int sticky = 0;
bool next_allocation_fails = false;
Context primary;
thread_local std::vector<Context*> contexts = {nullptr};
std::map<char*, size_t> allocations;

int readiness() { return sticky != 0 ? sticky : contexts.back() == nullptr ? kInvalidContext : 0; }

template <class Action>
int when_ready(const Action& action) {
  const std::lock_guard lock(turn);
  if (readiness() == 0) action();
  return readiness();
}

template <class Handle>
int make(Handle** made) {
  return when_ready([&] { *made = new Handle; });
}

template <class Handle>
int drop(Handle* handle) {
  delete handle;
  return readiness();
}

template <class T>
int give(T* to, T value) {
  *to = value;
  return 0;
}

bool is_allocated(DevicePointer pointer, size_t bytes) {
  const std::lock_guard lock(turn);
  auto found = allocations.upper_bound(host(pointer));
  return found != allocations.begin() &&
         (--found, host(pointer) + bytes <= found->first + found->second);
}

// Hone's own kernels take only pointers. The host's would fault on a real GPU, and work here.
bool points_to_the_gpu(const std::string& packed) {
  for (size_t at = 0; at < packed.size(); at += sizeof(DevicePointer)) {
    DevicePointer pointer = DevicePointer::null;
    std::memcpy(&pointer, &packed[at], sizeof pointer);
    if (pointer != DevicePointer::null && !is_allocated(pointer, 0)) return false;
  }
  return true;
}

int shared_bytes() {
  const int architecture = setting("ARCHITECTURE", 80);
  return setting("SHARED_BYTES", (architecture < 80 ? 64 : architecture == 90 ? 227 : 163) << 10);
}

std::string fault_of(std::string_view image) {
  namespace fs = std::filesystem;
  const char* folder = std::getenv("HONE_EMULATED_FAULTS");
  if (folder == nullptr) return "";
  const fs::path seen =
      fs::path(folder) / "seen" / std::to_string(std::hash<std::string_view>()(image));
  fs::create_directories(seen.parent_path());
  if (!fs::exists(seen)) {
    const auto number = std::distance(fs::directory_iterator(seen.parent_path()), {}) + 1;
    std::ofstream(seen) << number;
  }
  std::string number;
  std::ifstream(seen) >> number;
  for (const char* fault : {"sticky", "hang", "memory"}) {
    if (fs::exists(fs::path(folder) / (number + "." + fault))) return fault;
  }
  return "";
}

}  // namespace

extern "C" {

int cuDriverGetVersion(int* version) { return give(version, setting("DRIVER", 13000)); }
int cuInit(unsigned) { return setting("GPUS", 1) == 0 ? kNoDevice : 0; }
int cuDeviceGetCount(int* count) { return give(count, setting("GPUS", 1)); }
int cuDeviceGet(int* device, int number) { return give(device, number); }
int cuDeviceGetName(char* name, int size, int) {
  return std::snprintf(name, size, "Host (emulated)") < 0;
}
int cuDeviceGetPCIBusId(char* address, int size, int device) {
  return std::snprintf(address, size, "emulated:%d", device) < 0;
}

int cuGetErrorName(int result, const char** name) {
  if (result == kNoDevice) return give(name, "CUDA_ERROR_NO_DEVICE");
  return result == kIllegalAddress ? give(name, "CUDA_ERROR_ILLEGAL_ADDRESS") : kInvalidValue;
}

int cuDeviceGetAttribute(int* value, int attribute, int) {
  const int architecture = setting("ARCHITECTURE", 80);
  const std::map<int, int> values = {{kMultiprocessors, 4},
                                     {kL2Bytes, 1 << 20},
                                     {kMajor, architecture / 10},
                                     {kMinor, architecture % 10},
                                     {kSharedBytes, shared_bytes()}};
  return values.contains(attribute) ? give(value, values.at(attribute)) : kInvalidValue;
}

int cuDevicePrimaryCtxRetain(Context** context, int) { return give(context, &primary); }
int cuDevicePrimaryCtxRelease_v2(int) { return 0; }
int cuCtxSetCurrent(Context* context) { return give(&contexts.back(), context); }
int cuCtxGetCurrent(Context** context) { return give(context, contexts.back()); }
int cuCtxGetDevice(int* device) { return give(device, 0) + readiness(); }
int cuCtxPushCurrent_v2(Context* context) { return give(&contexts.emplace_back(), context); }
int cuCtxPopCurrent_v2(Context** context) {
  *context = contexts.back();
  contexts.pop_back();
  return 0;
}

int cuMemAlloc_v2(DevicePointer* pointer, size_t bytes) {
  if (std::exchange(next_allocation_fails, false)) return kOutOfMemory;
  return when_ready([&] {
    char* start = static_cast<char*>(mmap(nullptr, bytes + 2 * kUnmappedBytes, PROT_NONE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) +
                  kUnmappedBytes;
    mprotect(start, bytes, PROT_READ | PROT_WRITE);
    allocations[start] = bytes;
    *pointer = DevicePointer{reinterpret_cast<uintptr_t>(start)};
  });
}

int cuMemFree_v2(DevicePointer pointer) {
  const std::lock_guard lock(turn);
  if (!allocations.contains(host(pointer))) return kInvalidValue;
  return munmap(host(pointer) - kUnmappedBytes,
                allocations.extract(host(pointer)).mapped() + 2 * kUnmappedBytes);
}

int cuMemcpyHtoD_v2(DevicePointer to, const void* from, size_t bytes) {
  return is_allocated(to, bytes) ? when_ready([&] { std::memcpy(host(to), from, bytes); })
                                 : kInvalidValue;
}
int cuMemcpyDtoH_v2(void* to, DevicePointer from, size_t bytes) {
  return is_allocated(from, bytes) ? when_ready([&] { std::memcpy(to, host(from), bytes); })
                                   : kInvalidValue;
}
int cuMemcpyDtoDAsync_v2(DevicePointer to, DevicePointer from, size_t bytes, Stream* stream) {
  if (!is_allocated(to, bytes) || !is_allocated(from, bytes)) return kInvalidValue;
  return emulator::submit(stream, [=] { std::memcpy(host(to), host(from), bytes); });
}
// An address that lies in no allocation is the host's.
int cuMemcpyAsync(DevicePointer to, DevicePointer from, size_t bytes, Stream* stream) {
  for (const DevicePointer side : {to, from}) {
    if (host(side) == nullptr || (is_allocated(side, 1) && !is_allocated(side, bytes)))
      return kInvalidValue;
  }
  return emulator::submit(stream, [=] { std::memcpy(host(to), host(from), bytes); });
}
int cuMemsetD32Async(DevicePointer to, unsigned word, size_t count, Stream* stream) {
  return is_allocated(to, 4 * count)
             ? emulator::submit(stream, [=] { std::fill_n(host<unsigned>(to), count, word); })
             : kInvalidValue;
}

int cuModuleLoadData(Module** module, const void* image) {
  if (readiness() != 0) return readiness();
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const std::string_view bytes(static_cast<const char*>(image),
                               header.e_shoff + size_t{header.e_shnum} * header.e_shentsize);
  std::string path = std::filesystem::temp_directory_path() / "emulated-XXXXXX";
  close(mkstemp(path.data()));
  std::ofstream(path) << bytes;
  void* library = dlopen(path.c_str(), RTLD_NOW);
  unlink(path.c_str());
  if (library == nullptr) return kInvalidImage;
  *static_cast<emulator::Machine**>(dlsym(library, "hone_machine")) = &emulator::machine();
  *module = new Module{library, fault_of(bytes)};
  next_allocation_fails = (*module)->fault == "memory";
  return 0;
}

int cuModuleUnload(Module* module) {
  for (char* variable : module->variables) allocations.erase(variable);
  return dlclose(module->library) + drop(module);
}

int cuModuleGetGlobal_v2(DevicePointer* pointer, size_t* bytes, Module* module, const char* name) {
  auto* variable = static_cast<char*>(dlsym(module->library, name));
  Dl_info place{};
  void* symbol = nullptr;
  if (variable == nullptr || dladdr1(variable, &place, &symbol, RTLD_DL_SYMENT) == 0)
    return kNotFound;
  *bytes = allocations[variable] = static_cast<const Elf64_Sym*>(symbol)->st_size;
  module->variables.push_back(variable);
  return give(pointer, DevicePointer{reinterpret_cast<uintptr_t>(variable)});
}

int cuModuleGetFunction(Function** function, Module* module, const char* name) {
  const auto symbol = [&](const std::string& text) { return dlsym(module->library, text.c_str()); };
  const std::string stem = name;
  if (symbol(stem) == nullptr) return kNotFound;
  const Function found{symbol(stem), module->fault,
                       symbol(symbol("hone_packed") != nullptr ? "hone_packed" : stem + "_packed"),
                       reinterpret_cast<decltype(Function::open)>(symbol(stem + "_open"))};
  return give(function, &module->functions.emplace(name, found).first->second);
}

int cuFuncGetAttribute(int* value, int attribute, Function*) {
  return give(value, attribute == kFunctionThreads ? setting("THREADS", 1024) : 255);
}

int cuFuncSetAttribute(Function* function, int attribute, int value) {
  return attribute == kFunctionSharedBytes && value <= shared_bytes()
             ? give<unsigned>(&function->shared_bytes, value)
             : kInvalidValue;
}

int cuLaunchKernel(Function* function, unsigned blocks, unsigned high, unsigned deep,
                   unsigned threads, unsigned threads_high, unsigned threads_deep, unsigned shared,
                   Stream* stream, void** separate, void** extra) {
  const auto has_key = [&](int at, int key) {
    return reinterpret_cast<intptr_t>(extra[at]) == key;
  };
  emulator::Geometry geometry{
      {blocks, high, deep}, {threads, threads_high, threads_deep}, shared, 1};
  std::string packed(1024, 0);
  if (function->open != nullptr) {
    if (separate == nullptr || extra != nullptr) return kInvalidValue;
    geometry.cluster = function->open(separate, packed.data());
  } else {
    if (separate != nullptr || !has_key(0, hone_cuda::kArgumentBytes) ||
        !has_key(2, hone_cuda::kArgumentSize) || !has_key(4, 0))
      return kInvalidValue;
    packed.assign(static_cast<const char*>(extra[1]), *static_cast<size_t*>(extra[3]));
  }
  const bool unpacks = function->packed_entry != nullptr;
  if (geometry.blocks.product() == 0 || blocks % geometry.cluster != 0 ||
      geometry.threads.product() == 0 || geometry.threads.product() > emulator::kMostThreads ||
      shared > function->shared_bytes)
    return kInvalidValue;
  if (!unpacks && !points_to_the_gpu(packed)) return kInvalidValue;
  const int before = readiness();  // A kernel's fault shows only in a later call.
  emulator::submit(stream, [=]() mutable {
    emulator::Arguments arguments{packed.data()};
    if (!unpacks) std::memcpy(arguments.data(), packed.data(), packed.size());
    while (function->fault == "hang") sleep(1);
    if (function->fault == "sticky" ||
        !emulator::run_grid(unpacks ? function->packed_entry : function->entry, geometry,
                            arguments))
      sticky = kIllegalAddress;
  });
  return before;
}

int cuStreamCreate(Stream** stream, unsigned) { return make(stream); }
int cuStreamDestroy_v2(Stream* stream) { return drop(stream); }
int cuStreamSynchronize(Stream* stream) {
  return stream != nullptr && stream->recording ? kCapturing : readiness();
}
int cuEventCreate(Event** event, unsigned) { return make(event); }
int cuEventDestroy_v2(Event* event) { return drop(event); }
int cuEventRecordWithFlags(Event* event, Stream* stream, unsigned flags) {
  if ((stream != nullptr && stream->recording) != (flags == kInGraph)) return kInvalidValue;
  return emulator::submit(stream, [=] { event->time = std::chrono::steady_clock::now(); });
}
int cuEventRecord(Event* event, Stream* stream) {
  return stream != nullptr && stream->recording ? kCapturing
                                                : cuEventRecordWithFlags(event, stream, 0);
}
int cuStreamWaitEvent(Stream* stream, Event*, unsigned) { return cuStreamSynchronize(stream); }
int cuEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  return give(milliseconds,
              std::chrono::duration<float, std::milli>(end->time - start->time).count());
}

int cuStreamBeginCapture_v2(Stream* stream, int) {
  return when_ready([&] { stream->recording = std::make_unique<Graph>(); });
}
int cuStreamEndCapture(Stream* stream, Graph** graph) {
  return give(graph, stream->recording.release());
}
int cuGraphDestroy(Graph* graph) { return drop(graph); }
int cuGraphInstantiateWithFlags(GraphExec** ready, Graph* graph, uint64_t) {
  return give(ready, new GraphExec{*graph});
}
int cuGraphExecDestroy(GraphExec* ready) { return drop(ready); }
int cuGraphLaunch(GraphExec* ready, Stream* stream) {
  if (const char* log = std::getenv("HONE_EMULATED_GRAPHS"))
    std::ofstream(log, std::ios::app) << ready->steps.size() << "\n";
  for (const auto& step : ready->steps) emulator::submit(stream, step);
  return readiness();
}
}

#define HONE_SAME_TYPE(member, name, suffix, ...) \
  static_assert(std::is_same_v<decltype(&name##suffix), decltype(Driver::member)>);
HONE_CUDA_FUNCTIONS(HONE_SAME_TYPE)

}  // namespace hone::cuda

int hone::emulator::submit(cuda::Stream* stream, std::function<void()> work) {
  if (stream == nullptr || !stream->recording) return cuda::when_ready(work);
  stream->recording->steps.push_back(std::move(work));
  return cuda::readiness();
}
