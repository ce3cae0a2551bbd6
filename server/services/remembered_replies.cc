#include "server/services/remembered_replies.h"

#include "schema/rpc/convert.h"
#include "server/services/best_calls.h"

namespace hone {

std::shared_ptr<const v1::Best> RememberedReplies::reply_to(const v1::GetBestRequest& request,
                                                            std::optional<Query>& unknown) {
  constexpr size_t kMostReplies = 10'000;  // Each takes about 4 KB.
  constexpr size_t kMostRequestBytes = 1024;
  const std::string bytes = request.SerializeAsString();
  const Targets offered = server_.shared.offers();
  const Targets stored = server_.readers.remembered_targets();
  std::shared_ptr<const Entry> entry;
  if (const std::lock_guard lock(mutex_); entries_.contains(bytes)) entry = entries_.at(bytes);
  if (entry && entry->offered == offered && entry->stored == stored &&
      entry->answer == server_.readers.remembered(entry->key))
    return {entry, &entry->reply};

  Query query = query_of(server_, request);
  Readers::Key key = Readers::key_of(query);
  const auto answer = request.with_program() ? nullptr : server_.readers.remembered(key);
  if (!answer) {
    unknown = std::move(query);
    return nullptr;
  }
  entry = std::make_shared<Entry>(
      Entry{offered, stored, std::move(key), answer, rpc::to_message(*answer)});
  // Which of a user's kernels a request means can change with the database.
  if (bytes.size() <= kMostRequestBytes && query.problem.workload.custom() == nullptr) {
    const std::lock_guard lock(mutex_);
    if (entries_.size() >= kMostReplies) entries_.clear();
    entries_[bytes] = entry;
  }
  return {entry, &entry->reply};
}

}  // namespace hone
