// Feeds the same bytes to every parser. Each must accept them or throw an Error, and whatever
// workload is accepted must keep its meaning as text and have a default.
#include <cstdlib>
#include <functional>

#include "base/times.h"
#include "client/import/model.h"
#include "client/import/shape_list.h"
#include "client/npz.h"
#include "kernels/catalog.h"
#include "schema/address.h"
#include "schema/rpc/convert.h"
#include "schema/workload_text.h"
#include "server/services/dashboard.h"

namespace {

void may_reject(const std::function<void()>& parse) {
  try {
    parse();
  } catch (const hone::Error& error) {
    if (error.kind() != hone::ErrorKind::bad_input) throw;
  }
}

template <class Message>
void read_as(const std::string& bytes) {
  const google::protobuf::LogSilencer silence;
  if (Message message; message.ParseFromString(bytes))
    may_reject([&] { hone::rpc::read(message); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  using namespace hone;
  const std::string bytes(data, size);
  std::vector<CountedWorkload> workloads;
  may_reject([&] { workloads = parse_shape_list(bytes, "fuzz"); });
  may_reject([&] { parse_npy(bytes, "fuzz"); });
  may_reject([&] { parse_npz(bytes, "fuzz", 1 << 20); });
  may_reject([&] {
    const Model model = import_model(bytes, "fuzz", {});
    for (const Layer& layer : model.layers) {
      if (tensor_bytes(layer.workload) > 1 << 20) continue;
      for (const auto& [role, operand] : layer.operands) {
        if (operand.data) encode(tensor_of(layer.workload, role), operand.data());
      }
    }
  });
  may_reject([&] { parse_config(bytes); });
  may_reject([&] {
    const Program program = parse_program(bytes);
    if (parse_program(to_json_text(program)) != program) std::abort();
  });
  may_reject([&] { checked_address(bytes, true); });
  may_reject([&] {
    if (bytes.starts_with('@')) return;  // That would read a file.
    const Endpoint server = parse_endpoint(bytes, false);
    if (!server.token.empty() && parse_endpoint(join_string(server), false).token != server.token)
      std::abort();
  });
  may_reject([&] { parse_duration(bytes); });
  token_in_header(bytes);
  read_as<v1::SubmitJobRequest>(bytes);
  read_as<v1::SyncRequest>(bytes);
  read_as<v1::SyncResponse>(bytes);
  if (workloads.empty()) return 0;

  const Workload& workload = workloads[0].workload;
  if (parse_workload(to_text(workload)) != workload || workload.macs() < 1) std::abort();
  for (const Target& target : {Target{.isa = "avx2", .threads = 3, .l2_bytes = 1 << 20},
                               Target{.backend = Backend::cuda, .isa = "sm_80", .units = 20}}) {
    const Catalog catalog(workload, target);
    if (catalog.generate(catalog.default_candidate()).bytes(Role::workspace) < 1) std::abort();
  }
  return 0;
}
