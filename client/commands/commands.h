// The commands of `hone`, each returning its exit status. docs/cli.md describes them.
#pragma once

#include "client/commands/options.h"

namespace hone {

// jobs.cc
int tune_command(const Options& options);
int watch_command(const Options& options);
int cancel_command(const Options& options);
int report_command(const Options& options);

// queries.cc
int best_command(const Options& options);
int workloads_command(const Options& options);
int space_command(const Options& options);

// listings.cc
int trials_command(const Options& options);
int jobs_command(const Options& options);
int workers_command(const Options& options);

// database.cc
int check_command(const Options& options);
int backup_command(const Options& options);

// merge.cc
int merge_command(const Options& options);

// admin.cc
int create_token_command(const Options& options);
int list_tokens_command(const Options& options);
int revoke_token_command(const Options& options);
int strike_command(const Options& options);
int prune_command(const Options& options);

// snapshot.cc
int snapshot_command(const Options& options);

// doctor.cc
int doctor_command(const Options& options);

// models.cc
int compile_command(const Options& options);
int run_model_command(const Options& options);
int profile_command(const Options& options);

// kernels.cc
int run_command(const Options& options);
int export_command(const Options& options);

}  // namespace hone
