// Hone's one way to report a failure: throw an Error whose message names the thing, the cause and,
// where there is one, the way out. The kind picks the exit status and the gRPC status code.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace hone {

enum class ErrorKind {
  failed,
  bad_input,
  not_found,
  unavailable,
  unauthenticated,  // One side is not who it should be.
  forbidden,
  exhausted  // Over a limit of rate or number, so that it may pass later.
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(kind, fmt::format(format, std::forward<Args>(args)...));
}

// The request was sound, but could not be carried out.
template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::failed, format, std::forward<Args>(args)...);
}

// The request itself is at fault.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  fail(ErrorKind::bad_input, format, std::forward<Args>(args)...);
}

// Throws "<what>: <the text of errno>".
[[noreturn]] void fail_errno(const std::string& what);

// Prints "<program>: <message>" to standard error and returns the exit status for `error`.
int report(const char* program, const std::exception& error);

}  // namespace hone
