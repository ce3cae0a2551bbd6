// Column lists and row readers that the parts of the store and the snapshots share.
#pragma once

#include <string_view>

#include "schema/trial.h"
#include "schema/workload_text.h"
#include "store/sqlite.h"

namespace hone {

// In the files' headers.
constexpr int64_t kDatabaseId = 0x486f6e65;  // "Hone"
constexpr int64_t kSnapshotId = 0x486f536e;  // "HoSn"

constexpr std::string_view kTargetColumns =
    "targets.backend, targets.model, targets.core, targets.isa, targets.threads, "
    "targets.emulated, targets.l2_bytes, targets.units";

inline Target read_target(sql::Rows& row) {
  return {parse_enum<BackendId>("backend", row.text()),
          row.text(),
          row.text(),
          row.text(),
          static_cast<int>(row.integer()),
          row.integer() != 0,
          row.integer(),
          static_cast<int>(row.integer())};
}

constexpr std::string_view kProvenanceColumns = "worker, token, builder, builder_token";

inline Provenance read_provenance(sql::Rows& row) {
  return {row.text(), row.text(), row.text(), row.text()};
}

inline sql::Value null_unless(bool present, double value) {
  return present ? sql::Value(value) : sql::Value();
}

// Reads a workload's text, kTargetColumns and a cache mode.
inline Problem read_problem(sql::Rows& row) {
  return {parse_workload(row.text()), read_target(row), parse_enum<Cache>("cache", row.text())};
}

// Adds a row to the table `targets`, unless it has one of that name.
inline void insert_target(sql::Connection& db, const Target& target) {
  db.execute(
      "INSERT INTO targets (name, backend, model, core, isa, threads, emulated, l2_bytes, units) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
      {target.name(), name(target.backend), target.model, target.core, target.isa,
       int64_t{target.threads}, int64_t{target.emulated ? 1 : 0}, target.l2_bytes,
       int64_t{target.units}});
}

// The texts of the custom kernels of one name sort between these two.
inline std::vector<sql::Value> texts_around_kernel(const std::string& name) {
  return {fmt::format("kernel name={} ", name), fmt::format("kernel name={}!", name)};
}

}  // namespace hone
