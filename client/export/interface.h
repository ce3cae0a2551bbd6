// One exported kernel, and how its tensors reach it through the C functions' two arrays.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "client/output.h"
#include "schema/answer.h"

namespace hone {

// What replaces each @key@ in the templates.
using Blanks = std::map<std::string, std::string>;

class Interface {
 public:
  // `answer` must outlive this. The functions' names start with `prefix`.
  Interface(const Answer& answer, std::string prefix);

  // For the templates of the kernel's back end.
  Blanks blanks() const;
  Json manifest() const;

 private:
  std::string pack_id() const { return program_.id().substr(0, 16); }
  // The C expression for a buffer.
  std::string pointer_to(const std::string& buffer) const;
  std::string pointers_for(const Launch& launch) const;
  int64_t packed_bytes() const;
  int64_t workspace_bytes() const;
  // The first arguments of hone_limits::check, or empty if any constants will do.
  std::string limits() const;

  Blanks cpu_blanks() const;
  std::string cpu_calls(const std::vector<Launch>& launches) const;

  Blanks opencl_blanks() const;

  Blanks cuda_blanks() const;
  // Where in the workspace each tensor goes that a GPU needs aligned, and is not; then where they
  // end.
  std::vector<std::pair<Tensor, int64_t>> detours(int64_t& end) const;

  const Answer& answer_;
  const Program& program_;
  std::string prefix_;
  std::vector<Tensor> constants_;
  std::vector<Tensor> inputs_;
  Tensor output_;
};

}  // namespace hone
