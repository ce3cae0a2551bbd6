#include "server/services/merges.h"

#include <fstream>

#include "base/clock.h"
#include "kernels/lookup/foreign_code.h"
#include "server/services/services.h"

namespace hone {
namespace {

// Between two steps, those that wait for the coordinator get so long to take it.
constexpr double kYieldSeconds = 0.0002;

// Gives the first piece's word on trust.
bool receive_database(Merges::Stream& stream, const Path& path) {
  std::ofstream file(path, std::ios::binary);
  std::optional<bool> trust_code;
  for (v1::MergeRequest piece; file && stream.Read(&piece);) {
    if (!trust_code) trust_code = piece.trust_code();
    file << piece.data();
  }
  if (!file.flush()) fail_errno("the server cannot keep the database in its TMPDIR");
  return trust_code.value_or(false);
}

}  // namespace

v1::MergeResponse Merges::serve(const grpc::ServerContext& context, Stream& stream) {
  const std::unique_lock lock(one_at_a_time_, std::try_to_lock);
  if (!lock) fail(ErrorKind::exhausted, "the server is merging another database; try again later");
  const ScratchFolder scratch;
  const Path path = scratch.path() / "received.db";
  ForeignCode code{receive_database(stream, path), &server_.readers.families()};
  Tally read;
  if (const std::vector<std::string> faults = faults_of_file(path, read); !faults.empty())
    reject("the database that came is damaged, so nothing was merged: {}", faults[0]);

  bool has_new_finalists = false;
  const auto admit_code = [&](const Problem& problem, const Finalist& finalist) {
    has_new_finalists = true;
    return code(problem, finalist);
  };
  const auto with_store = [&](const std::function<void(Store&)>& step) {
    server_.shared.require_running();
    if (context.IsCancelled()) fail(ErrorKind::unavailable, "the caller has gone");
    admit(server_, context, TokenRole::admin, 0);
    step(SharedCoordinator::Access(server_.shared).store());
    if (std::exchange(has_new_finalists, false)) server_.readers.forget_all();
    sleep_seconds(kYieldSeconds);
  };
  const Tally added = merge_in_steps(*server_.readers.store(), with_store,
                                     Store::open_for_reading(path), admit_code);
  v1::MergeResponse reply;
  reply.set_jobs(added.jobs);
  reply.set_trials(added.trials);
  reply.set_finalists(added.finalists);
  reply.set_left_out(code.left_out);
  return reply;
}

}  // namespace hone
