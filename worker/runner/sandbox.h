// What confines a runner, which executes code that came over the network. See docs/security.md.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "schema/address.h"
#include "schema/target.h"

namespace hone {

// In the worker. Takes its token out of its arguments and its environment, keeps other processes
// out of its memory, and tells later runners which file to shun. Call it before any thread starts.
void hide_secret(const Endpoint& server, char** arguments);

// In the worker. The changes that leave a runner only the variables that it needs.
std::map<std::string, std::optional<std::string>> runner_environment();

// Gives what this system cannot take away from a runner, in words.
std::vector<std::string> gaps_in_confinement(bool allows_custom = false);

// In the worker, for good. The compilers that this thread starts cannot read its join file, which
// an #include would otherwise copy into a trial's log.
void confine_compilers();

// In the runner, before it has a second thread. There is no way back.
void confine(BackendId backend);

}  // namespace hone
