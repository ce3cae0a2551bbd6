#pragma once

#include "client/service/service.h"

namespace hone {

// Answers from the file alone, as if no server were running. It never changes or creates the file.
// "cpu" means this machine; other machines' targets go by name.
std::unique_ptr<Service> make_file_service(const Path& database);

}  // namespace hone
