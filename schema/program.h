// A Program is one candidate kernel as plain data. The coordinator generates it and any worker can
// run it, knowing nothing of the family that it came from. See docs/architecture.md.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "schema/target.h"
#include "schema/tensor.h"

namespace hone {

// Raised whenever a worker of the previous version would misread a Program.
constexpr int kProgramVersion = 1;

// Numbers only, so that no workload's text can reach a kernel as code.
using Constant = std::variant<int64_t, std::vector<double>>;

// Source files, specialised by constants that they see as macros of the header "constants.h".
struct Code {
  std::string main_file;
  std::map<std::string, std::string> files;
  std::map<std::string, Constant> constants;
  std::vector<std::string> features;  // Of the instruction set; the code may use all of them.
  std::vector<std::string> options;   // For the compiler, among those of compiler_options.h.

  bool operator==(const Code&) const = default;
};

struct Buffer {
  std::string name;
  Role role = Role::input;
  int64_t bytes = 0;

  bool operator==(const Buffer&) const = default;
};

// What a GPU's kernel gets in place of one of its null arguments.
struct Literal {
  int64_t position = 0;
  int64_t bytes = 0;
  int64_t bits = 0;       // Of a number.
  bool is_local = false;  // It is no number, but so many bytes of OpenCL's local memory.

  bool operator==(const Literal&) const = default;
};

// One call of a kernel. On a CPU, `entry` is `extern "C" void entry(void* const* arguments)`, and
// the launch geometry is empty. On a GPU it takes the pointers one by one, and `grid` counts
// groups along one to three axes.
struct Launch {
  std::string entry;
  std::vector<std::string> arguments;  // Names of buffers; an empty name passes null.
  std::vector<int64_t> grid;
  std::vector<int64_t> group;
  int64_t shared_bytes = 0;
  int64_t slice = 0;  // If not 0, the most groups to start at once, for the sake of a watchdog.
  std::vector<Literal> literals;
  std::vector<std::string> symbols;  // Buffers that CUDA's variables of the same names must hold.

  // Null if that argument is a buffer, or null itself.
  const Literal* literal_at(size_t position) const;
  int64_t group_threads() const;
  bool operator==(const Launch&) const = default;
};

struct Program {
  Backend backend = Backend::cpu;
  Code code;
  std::vector<Buffer> buffers;
  std::vector<Launch> pack;  // Once, outside the timing.
  std::vector<Launch> run;   // All that a reported time covers.
  Workload workload;         // What the output is verified against.
  // If not empty, the library that computes the bare sums into the output, ahead of `run`.
  std::string vendor;
  // Of a custom kernel, the one config whose results it must match; or none.
  std::vector<Program> trusted;

  // The digest of its outline. Snapshots find prebuilt code by it, so a field that is added later
  // must stay out of the JSON while it has its default.
  std::string id() const;
  // The size of the first buffer with this role, or 0.
  int64_t bytes(Role role) const;
  // Those that its launches name as symbols.
  std::vector<Buffer> symbols() const;
  bool operator==(const Program&) const = default;
};

std::string to_json_text(const Program& program);
// The same, with a digest in place of each file's text and of a custom kernel's definition.
std::string outline_of(const Program& program);
// Those texts by their digests, for as long as the Program lives.
std::map<std::string, std::string_view> texts_of(const Program& program);

// Rejects another version, and names that could escape a build folder or pass for code.
Program parse_program(std::string_view text);
// `text_of` gives the text for a digest.
Program parse_outline(std::string_view outline,
                      const std::function<std::string(const std::string&)>& text_of);

// The text of "constants.h". Whole numbers are long, unless there is a constant NARROW_INDEX.
std::string constants_header(const Code& code);

// All of `code` as one text, for a compiler that has no files to include.
std::string flattened(const Code& code);

// Whether `text` can name something in C.
bool is_identifier(std::string_view text);

}  // namespace hone
