// What an admin does to a whole database: striking out, pruning, backups, merging and checking.
#pragma once

#include "store/store.h"

namespace hone {

struct Tally {
  int64_t jobs = 0;
  int64_t trials = 0;
  int64_t finalists = 0;
};

// Removes all that rests on the suspect's word. Earlier finals serve in place of those removed.
Tally strike(Store& store, const Suspect& suspect);

// Removes up to `most` trials from before that time, and with the last of them what later finals
// have replaced. It keeps running jobs' trials, and those that proved a finalist wrong.
int64_t prune(Store& store, int64_t before_ms, int64_t most);

// Writes a copy of one moment to a file that does not exist yet.
void back_up(const Store& store, const Path& path);

// Gives the Program to store for another database's finalist, or nothing to leave it out.
using Admission = std::function<std::optional<Program>(const Problem&, const Finalist&)>;
// Adds what `other` has and `store` lacks. Its finalists go behind a problem's own.
Tally merge(Store& store, const Store& other, const Admission& admit);

// Says in words what is wrong with the file or its records, and counts what could be read.
std::vector<std::string> faults_of(const Store& store, Tally& read);

}  // namespace hone
