#include <fstream>

#include "base/signals.h"
#include "client/commands/commands.h"
#include "client/output/tally.h"
#include "client/service/connection.h"
#include "client/service/interruptible.h"
#include "hone/v1/admin.grpc.pb.h"
#include "kernels/lookup/foreign_code.h"
#include "schema/rpc/channel.h"
#include "store/server_lock.h"

namespace hone {
namespace {

constexpr size_t kUploadPieceBytes = 1 << 20;

struct Merged {
  Tally added;
  int64_t left_out = 0;
};

void check_source(const std::string& path, const Options& options) {
  std::error_code ignored;
  if (options.server.empty() && std::filesystem::equivalent(path, options.database, ignored))
    reject("{} is the database that --db names", path);
  Tally read;
  const std::vector<std::string> faults = faults_of_file(path, read);
  if (!faults.empty()) reject("{} is damaged, so nothing was merged: {}", path, faults[0]);
}

v1::MergeResponse upload(const Connection& connection, const Path& path, bool trust_code) {
  grpc::ClientContext context;
  v1::MergeResponse reply;
  v1::Admin::Stub admin(connection.channel());
  call_until_stopped(context, [&] {
    const auto stream = admin.Merge(&context, &reply);
    std::ifstream file(path, std::ios::binary);
    std::string bytes(kUploadPieceBytes, 0);
    v1::MergeRequest piece;
    piece.set_trust_code(trust_code);
    while (file.read(bytes.data(), kUploadPieceBytes).gcount() > 0) {
      piece.set_data(bytes.data(), file.gcount());
      if (!stream->Write(piece)) break;
    }
    stream->WritesDone();
    rpc::check(stream->Finish(), connection.address());
  });
  return reply;
}

// The source may have a server of its own, so what is sent is a copy of one moment.
Merged merge_through(Connection& connection, const Path& source, bool trust_code) {
  const ScratchFolder scratch;
  const Path copy = scratch.path() / "copy.db";
  copy_for_merging(Store::open_for_reading(source), copy);
  v1::MergeResponse reply;
  connection.insist([&] { reply = upload(connection, copy, trust_code); });
  return {{reply.jobs(), reply.trials(), reply.finalists()}, reply.left_out()};
}

Merged merge_into(const Path& database, const Path& source, bool trust_code) {
  const ServerLock lock(database);
  Store store = Store::open_for_writing(database);
  ForeignCode code{trust_code};
  const Tally added = hone::merge(store, Store::open_for_reading(source), std::ref(code));
  store.settle();
  return {added, code.left_out};
}

}  // namespace

int merge_command(const Options& options) {
  for (const std::string& path : options.inputs) check_source(path, options);
  const std::unique_ptr<Connection> connection = Connection::open(options, false);
  if (connection) catch_stop_signals();
  Json json = {{"merged", Json::array()}};
  for (const std::string& path : options.inputs) {
    const auto [added, left_out] = connection
                                       ? merge_through(*connection, path, options.trust_code)
                                       : merge_into(options.database, path, options.trust_code);
    json["merged"]
        .emplace_back(Json{{"database", path}, {"left_out", left_out}})
        .update(tally_json(added));
    if (!options.json) print(fmt::format("{} added {}\n", path, tally_text(added)));
    if (left_out > 0) {
      remark(
          fmt::format("left out {} finalists of {}, whose code this release does not generate; "
                      "--trust-code takes them",
                      left_out, path));
    }
  }
  if (options.json) print_json(json);
  return 0;
}

}  // namespace hone
