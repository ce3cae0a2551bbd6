// Runs the program that turns a Program's code into a binary. Each Backend says which that is.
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

struct CompilerCommand {
  std::vector<std::string> words;  // These are the program, and the arguments that it always gets.
  // It is one of Hone's own programs, which loads a vendor's library and says why if it cannot.
  bool is_helper = false;
};

// For this machine's architecture it gives $HONE_CXX, or else the first of g++, clang++ and c++ on
// PATH. For another it gives $HONE_CXX_AARCH64 or aarch64-linux-gnu-g++, and the like. It throws if
// there is none.
CompilerCommand cxx_compiler(Architecture architecture);

struct CompilerInput {
  std::vector<std::string> arguments;
  std::map<std::string, std::string> files;
};

// Gives the files of `code` and its constants.h, which compile from the folder that they are put
// in.
std::map<std::string, std::string> sources_of(const Code& code);
void write_files(const std::map<std::string, std::string>& files, const Path& folder);

class Compiler {
 public:
  // Asks it for its version, and throws if it does not work.
  explicit Compiler(const CompilerCommand& command);

  const std::string& version() const { return version_; }

  // Runs the compiler in `folder`. False if `keep_waiting` gave up. Throws CompileError, or a
  // plain Error if the machine is at fault, as with a full disk or a compiler that was killed.
  bool run(const std::vector<std::string>& arguments, const Path& folder,
           const KeepWaiting& keep_waiting = {}) const;

 private:
  std::vector<std::string> command_;
  std::string version_;
};

}  // namespace hone
