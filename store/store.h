// The database of jobs, trials and finalists. See docs/database.md.
#pragma once

#include "base/files.h"
#include "store/finals_table.h"
#include "store/job_table.h"
#include "store/lease_table.h"
#include "store/log_flusher.h"
#include "store/token_table.h"
#include "store/trial_table.h"

namespace hone {

// A Store opens the file, and its members hold the records. It is not thread-safe. Each change is
// on disk when its call returns, or has not happened if it throws.
class Store {
 private:
  // The tables point to this, so it comes first and keeps its place when the Store moves.
  std::unique_ptr<Database> db_;

 public:
  // Throws if open_for_writing would refuse the file, which it only reads.
  static void check_usable(const Path& path);
  // Creates or migrates the file. The caller holds its ServerLock.
  static Store open_for_writing(const Path& path);
  // Changes the file only to undo a commit that a crash has cut off. A missing one reads as empty.
  static Store open_for_reading(const Path& path);

  // From now on a change is safe from a crash of the process, but from one of the machine only
  // after the result's flush(). It gives null with a rollback journal, whose commits cannot be
  // deferred.
  std::unique_ptr<LogFlusher> defer_flushing();

  // Folds the write-ahead log into the file, which then opens alone and from a read-only folder.
  // Does nothing while another process is reading.
  void settle();

  // This is for what concerns several tables at once.
  sql::Connection& connection() { return db_->connection; }
  const sql::Connection& connection() const { return db_->connection; }

  JobTable jobs{*db_};
  LeaseTable leases{*db_};
  TrialTable trials{*db_};
  FinalsTable finals{*db_};
  TokenTable tokens{*db_};

 private:
  explicit Store(sql::Connection db) : db_(std::make_unique<Database>(Database{std::move(db)})) {}
};

}  // namespace hone
