// Keeps a command's output off the files that may be the only copy of something.
#pragma once

#include "client/commands/options.h"

namespace hone {

enum class Output { tensor, arrays, report, snapshot, backup, join_string, library, model };

// Rejects a `path` that leads, under any name, to a database or a file beside one, to a key, or to
// one of the command's inputs. A file of another kind than the output is refused too, since it may
// be a bare token or an input that another input names.
void check_output(const Path& path, Output kind, const Options& options);

}  // namespace hone
