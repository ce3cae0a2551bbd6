// A libFuzzer target for each group of parsers; HONE_FUZZ_TARGET chooses. A parser must accept its
// bytes or reject them as bad input, and what it accepts must keep its meaning when written again.
#include <cstdlib>
#include <functional>

#include "base/times.h"
#include "client/import/model.h"
#include "client/import/npz.h"
#include "client/import/shape_list.h"
#include "client/libhone/request.h"
#include "graph/plan/plan.h"
#include "kernels/custom/reference.h"
#include "kernels/space/catalog.h"
#include "schema/address.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "server/services/dashboard.h"

namespace hone {
namespace {

constexpr int64_t kMostBytes = 1 << 20;

void may_reject(const std::function<void()>& parse) {
  try {
    parse();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::bad_input) throw;
  }
}

void require(bool holds) {
  if (!holds) std::abort();
}

void check_workload(const Workload& workload) {
  require(parse_workload(to_text(workload)) == workload);
  if (workload.custom() != nullptr) return;
  require(workload.op().steps(workload) >= 1);
  for (const Target& target : {Target{.isa = "avx2", .threads = 3, .l2_bytes = 1 << 20},
                               Target{.backend = BackendId::cuda, .isa = "sm_80", .units = 20}}) {
    const Catalog catalog(workload, target);
    require(catalog.generate(catalog.default_candidate()).bytes(Role::workspace) >= 1);
  }
}

void lists(const std::string& bytes) {
  std::vector<CountedWorkload> workloads;
  may_reject([&] { workloads = parse_shape_list(bytes, "fuzz"); });
  if (!workloads.empty()) check_workload(workloads[0].workload);
}

void arrays(const std::string& bytes) {
  may_reject([&] { parse_npy(bytes, "fuzz"); });
  may_reject([&] { parse_npz(bytes, "fuzz", kMostBytes); });
}

void models(const std::string& bytes) {
  may_reject([&] {
    const Model model = import_model(bytes, "fuzz", {});
    for (const ModelLayer& layer : model.layers) {
      if (tensor_bytes(layer.workload) > kMostBytes) continue;
      for (const auto& [role, operand] : layer.operands) {
        if (operand.data) encode(tensor_of(layer.workload, role), operand.data());
      }
    }
  });
  may_reject([&] {
    const auto plan = graph::make_plan(graph::lower(onnx_reader(FileBytes(bytes), "fuzz", {})({})));
    for (const graph::PlanStep& step : plan->steps)
      require(parse_workload(step.text) == step.workload);
  });
}

void programs(const std::string& bytes) {
  may_reject([&] {
    const Program program = parse_program(bytes);
    require(parse_program(to_json_text(program)) == program);
  });
}

// Without the files that it may name. Only a small space is built, for the sake of speed.
void kernels(const std::string& bytes) {
  may_reject([&] { custom::Expression(bytes, "fuzz", {"a"}).evaluate(custom::List{{7}}); });
  may_reject([&] {
    const Workload workload = custom::define_kernel(bytes);
    const custom::Definition& definition = custom::definition_of(workload);
    check_workload(workload);
    double configs = 1;
    for (const custom::Parameter& knob : definition.knobs)
      configs *= static_cast<double>(knob.values.size());
    if (configs > 100 || tensor_bytes(workload) > 100) return;
    const BackendId backend = workload.usual_backend();
    const Catalog catalog(
        workload, {.backend = backend, .isa = backend == BackendId::cpu ? "avx2" : "sm_80"});
    const Program program = catalog.generate(catalog.default_candidate());
    require(parse_program(to_json_text(program)) == program);
    const custom::CustomReference exam(workload);
    if (!exam.awaits_trusted()) exam.judge(exam.inputs(), kDefaultMaxError);
  });
}

void options(const std::string& bytes) {
  may_reject([&] { parse_config(bytes); });
  may_reject([&] { parse_duration(bytes); });
  may_reject([&] { parse_request(bytes); });
  may_reject([&] { checked_address(bytes, true); });
  may_reject([&] {
    if (bytes.starts_with('@')) return;  // That would read a file.
    const Endpoint server = parse_endpoint(bytes, false);
    if (!server.token.empty())
      require(parse_endpoint(join_string(server), false).token == server.token);
  });
  token_in_header(bytes);
}

template <class Message>
void read_as(const std::string& bytes) {
  if (Message message; message.ParseFromString(bytes)) may_reject([&] { rpc::read(message); });
}

void messages(const std::string& bytes) {
  read_as<v1::SubmitJobRequest>(bytes);
  read_as<v1::SyncRequest>(bytes);
  read_as<v1::SyncResponse>(bytes);
}

using FuzzTarget = void (*)(const std::string&);

FuzzTarget chosen_target() {
  const std::map<std::string, FuzzTarget> targets = {
      {"lists", lists},     {"arrays", arrays},     {"models", models},  {"programs", programs},
      {"options", options}, {"messages", messages}, {"kernels", kernels}};
  const auto found = targets.find(environment_variable("HONE_FUZZ_TARGET").value_or(""));
  if (found == targets.end())
    fail("HONE_FUZZ_TARGET must name a folder that hone-fuzz-seeds makes");
  return found->second;
}

}  // namespace
}  // namespace hone

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const hone::FuzzTarget target = hone::chosen_target();
#if GOOGLE_PROTOBUF_VERSION < 4022000  // Later releases log through Abseil.
  const google::protobuf::LogSilencer silence;
#endif
  target({data, size});
  return 0;
}
