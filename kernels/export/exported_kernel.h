// One kernel of an export, and how its buffers reach it through the C functions' arguments.
#pragma once

#include <map>

#include "kernels/runtime/executable.h"

namespace hone {

// These replace each @key@ in the templates.
using Substitutions = std::map<std::string, std::string>;

// A Backend makes this of an ExportedKernel.
struct HostCode {
  Substitutions substitutions;
  int64_t packed_bytes = 0;
  int64_t workspace_bytes = 0;
  // These go into the kernel's folder, beside its sources.
  std::map<std::string, std::string> files;
  // If there are any, kernel.cc among the files is compiled with them and linked in.
  std::vector<std::string> compile_flags;
  // These are paths from kernels/ of the headers that stand alone, which the library gets copies
  // of.
  std::vector<std::string> headers;
  std::vector<std::string> link_flags;
};

// Gives an embedded template or header, by its path from kernels/.
std::string_view export_source(const std::string& path);
// Puts its substitution in the place of each @name@.
std::string filled(std::string_view text, const Substitutions& substitutions);
std::string fill_template(const std::string& path, const Substitutions& substitutions);
// Writes bytes as the elements of an array.
std::string array_elements(const std::string& bytes);

// A kernel's threads outlive a call, so the library must not take their code along on dlclose.
constexpr const char* kExportLinkFlags = "-Wl,--as-needed -Wl,-z,nodelete";
// Gives the compiler's arguments that make libNAME.so of NAME.cc, before any objects.
std::vector<std::string> export_link_arguments(const std::string& name);

class ExportedKernel {
 public:
  // The Program and the target must outlive this. The functions' names start with `prefix`.
  ExportedKernel(const Program& program, const Target& target, std::string prefix);

  const Program& program() const { return program_; }
  const Target& target() const { return target_; }
  const std::string& prefix() const { return prefix_; }
  const LaunchTable& launches() const { return launches_; }
  std::string pack_id() const { return program_.id().substr(0, 16); }
  // Lists the tensors of one use in the order of their array.
  std::vector<Tensor> tensors(Use use) const;

  // Gives what every back end's templates need, with the Program's own sizes.
  HostCode common_code() const;

  // Gives the C expression for a buffer.
  std::string pointer_to(Role role) const;
  // Lists the Program's buffers as a stage has them, or as `replaced` says.
  std::string buffers(Stage stage, const std::map<Role, std::string>& replaced = {}) const;
  // Gives the first arguments of hone_limits::check, or nothing if any constants will do.
  std::string limits() const;

 private:
  const Program& program_;
  const Target& target_;
  std::string prefix_;
  LaunchTable launches_;
};

}  // namespace hone
