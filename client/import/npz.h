// NumPy's .npz files: zip archives of .npy files, compressed or not.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "client/import/npy.h"

namespace hone {

// The keys are the names that numpy.savez was given. Rejects an archive that unpacks to more than
// `limit` bytes. `name` is for messages.
std::map<std::string, Array> parse_npz(std::string_view bytes, const std::string& name,
                                       size_t limit);

// The values are the contents of .npy files, which are stored as they are.
std::string to_npz(const std::map<std::string, std::string>& files);

}  // namespace hone
