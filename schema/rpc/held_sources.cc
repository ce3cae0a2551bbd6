#include "schema/rpc/held_sources.h"

#include "base/error.h"

namespace hone::rpc {

void HeldSources::name_in(v1::SyncRequest& request) {
  constexpr size_t kMostBytes = 8 << 20;
  request.clear_held_sources();
  if (request.lease() != 0) return;
  if (bytes_ > kMostBytes || texts_.size() > kMostHeldSources) *this = {};
  for (const auto& [key, text] : texts_) request.add_held_sources(key);
}

void HeldSources::keep(const v1::Lease& lease) {
  for (const auto& [key, text] : lease.sources()) {
    if (texts_.insert_or_assign(key, text).second) bytes_ += text.size();
  }
}

const std::string& HeldSources::text_of(const std::string& key) const {
  const auto found = texts_.find(key);
  if (found == texts_.end()) reject("the lease lacks one of its files");
  return found->second;
}

}  // namespace hone::rpc
