// A job's name is its user's text. It is one line of UTF-8, so that it can go into a terminal or a
// proto as it is.
#pragma once

#include <string>
#include <string_view>

namespace hone {

// Rejects a name that is empty, too long, or no such line.
void validate_job_name(std::string_view name);

// Gives a valid name for a job of `inputs` inputs, from any text that stands for the first.
std::string default_job_name(std::string_view first, size_t inputs);

}  // namespace hone
