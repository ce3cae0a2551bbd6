// Reading the database beside its writer, so that neither waits for the other.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "kernels/space/family.h"
#include "store/store.h"

namespace hone {

// It is thread-safe.
class Readers {
 public:
  using Variant = std::tuple<std::string, Cache, double, std::string>;
  // This is the workload's text, and the rest of the query.
  using Key = std::pair<std::string, Variant>;
  static Key key_of(const Query& query);

  Readers(const Path& database, const Families& families)
      : database_(std::filesystem::absolute(database)), families_(families) {}

  // A connection for one thread, which goes back to the pool with its last owner.
  std::shared_ptr<const Store> store();
  const Families& families() const { return families_; }

  // As look_up(), but the Program may be left out. Exact matches are remembered.
  std::shared_ptr<const Answer> best(const Query& query);
  // The result is null unless it is.
  std::shared_ptr<const Answer> remembered(const Key& key);
  // As stored_targets(), but it may lack those that came after the last best did. The
  // pointer stays the same while they do.
  std::shared_ptr<const std::vector<Target>> remembered_targets();
  // Call these after the store has changed.
  void forget(const Workload& workload);
  void forget_all();

  // Closes the idle connections.
  void close();

 private:
  Path database_;
  const Families& families_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Store>> idle_;
  std::unordered_map<std::string, std::map<Variant, std::shared_ptr<const Answer>>> answers_;
  std::shared_ptr<const std::vector<Target>> targets_;
  bool are_targets_current_ = false;
  size_t remembered_ = 0;  // Since all were last forgotten.
  uint64_t changes_ = 0;
};

}  // namespace hone
