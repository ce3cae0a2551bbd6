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
// All of it is added, or nothing.
Tally merge(Store& store, const Store& other, const Admission& admit);
// Does the same in short steps, between which others may write. `with_store` lends the store to
// each step, and `reader` must see what they commit. A merge that stops half way can be repeated.
using WithStore = std::function<void(const std::function<void(Store&)>&)>;
Tally merge_in_steps(const Store& reader, const WithStore& with_store, const Store& other,
                     const Admission& admit);
// Writes a copy for another site to merge, which has none of the tokens.
void copy_for_merging(const Store& store, const Path& path);

// Says in words what is wrong with the file or its records, and counts what could be read.
std::vector<std::string> faults_of(const Store& store, Tally& read);
// Does the same for a file that may be too damaged to open. This process must not have it open.
std::vector<std::string> faults_of_file(const Path& path, Tally& read);

}  // namespace hone
