#include "bench/exported.h"

#include <sched.h>

#include <cmath>
#include <cstring>
#include <future>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/process.h"
#include "kernels/cpu/guarded_buffer.h"
#include "schema/workload_text.h"

namespace hone::bench {
namespace {

using Json = nlohmann::json;

std::vector<Role> roles_in(const Json& tensors) {
  std::vector<Role> roles;
  for (const Json& tensor : tensors)
    roles.push_back(parse_role(tensor.at("role").get<std::string>()));
  return roles;
}

struct Buffers {
  std::byte* add(int64_t bytes) { return owned.emplace_back(bytes).data(); }

  std::vector<const void*> add(const std::vector<Role>& roles, const TensorBytes& inputs) {
    std::vector<const void*> pointers;
    for (const Role role : roles) {
      const Bytes& bytes = inputs.at(role);
      pointers.push_back(std::memcpy(add(std::ssize(bytes)), bytes.data(), bytes.size()));
    }
    return pointers;
  }

  std::vector<cpu::GuardedBuffer> owned;
};

}  // namespace

std::string run_hone(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), this_program().parent_path() / "hone");
  const Descriptor output = memory_file();
  const Descriptor errors = memory_file();
  // OpenMP may have pinned this thread, and `hone` would take its one core for the whole machine.
  const auto run = [&] {
    cpu_set_t all;
    std::memset(&all, 0xff, sizeof all);
    sched_setaffinity(0, sizeof all, &all);
    Process hone({.arguments = arguments, .descriptors = {{1, output.get()}, {2, errors.get()}}});
    return hone.wait(HUGE_VAL)->ok();
  };
  if (!std::async(std::launch::async, run).get()) fail("{}", trim(contents(errors, 4096)));
  return contents(output, 1 << 20);
}

LoadedExport::LoadedExport(const Workload& workload, const std::vector<std::string>& options) {
  // Exported libraries stay loaded, so each needs a name of its own.
  static int exports = 0;
  name = fmt::format("kernel{}", exports++);
  const ScratchFolder folder;
  std::vector<std::string> arguments = {"export", to_text(workload), "--name", name,
                                        "--out",  folder.path(),     "--json"};
  arguments.insert(arguments.end(), options.begin(), options.end());
  const Json manifest = Json::parse(run_hone(arguments)).at("kernels").at(0);
  library.emplace("the export", std::vector<std::string>{folder.path() / ("lib" + name + ".so")});
  family = manifest.at("family");
  if (manifest.at("config").contains("tile")) family += " " + manifest["config"]["tile"].dump();
  reported_us = manifest.value("time_us", 0.0);
  match = manifest.at("match");
  packed_bytes = manifest.at("packed_bytes");
  workspace_bytes = manifest.at("workspace_bytes");
  output_bytes = manifest.at("output").at("bytes");
  constants = roles_in(manifest.at("constants"));
  inputs = roles_in(manifest.at("inputs"));
}

Exported export_kernel(const Workload& workload, const TensorBytes& inputs,
                       const std::vector<std::string>& options) {
  const LoadedExport loaded(workload, options);
  const auto buffers = std::make_shared<Buffers>();
  const int64_t bytes = loaded.output_bytes;
  void* packed = buffers->add(loaded.packed_bytes);
  void* workspace = buffers->add(loaded.workspace_bytes);
  std::byte* output = buffers->add(bytes);
  loaded.function<void(const void* const*, void*)>("pack")(
      buffers->add(loaded.constants, inputs).data(), packed);
  auto* run = loaded.function<void(const void* const*, const void*, void*, void*)>("run");
  const std::vector<const void*> given = buffers->add(loaded.inputs, inputs);
  return {{loaded.family, [=] { run(given.data(), packed, output, workspace); },
           [buffers, output, bytes] { return Bytes(output, output + bytes); }},
          loaded.reported_us,
          loaded.match};
}

}  // namespace hone::bench
