// The program that turns a Program's code into a binary: the system's C++ compiler, which makes a
// shared library, hone-nvrtc, which makes a CUBIN, or hone-opencl, which asks a device's driver.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "base/process.h"
#include "schema/program.h"

namespace hone {

// The compiler refused the code. The message holds what it printed.
class CompileError : public Error {
 public:
  explicit CompileError(const std::string& log) : Error(ErrorKind::failed, log) {}
};

class Compiler {
 public:
  // For this machine's architecture $HONE_CXX, or else the first of g++, clang++ and c++ on PATH.
  // For another, $HONE_CXX_AARCH64 or aarch64-linux-gnu-g++, and the like. These throw if there is
  // none.
  static Compiler for_cpu(Architecture architecture);
  static Compiler for_gpu(Backend backend, int device_number = 0);

  // To build `code`, once write_inputs() has put it in the current folder.
  std::vector<std::string> arguments_for(const Code& code, const std::string& binary) const;
  void write_inputs(const Code& code, const Path& folder) const;

  // The first line of its --version.
  const std::string& version() const { return version_; }

  // Runs the compiler in `folder`. False if `keep_waiting` gave up. Throws CompileError, or a
  // plain Error if the machine is at fault, as with a full disk or a compiler that was killed.
  bool run(const std::vector<std::string>& arguments, const Path& folder,
           const KeepWaiting& keep_waiting = {}) const;

 private:
  Compiler(Backend backend, std::vector<std::string> command);

  Backend backend_;
  std::vector<std::string> command_;  // The program, and the arguments that it always gets.
  std::string version_;
};

// Writes the files of `code` and its constants.h, so that it compiles with -I`folder`.
void write_sources(const Code& code, const Path& folder);

}  // namespace hone
