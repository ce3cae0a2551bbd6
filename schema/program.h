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

#include "schema/source_files.h"
#include "schema/target.h"
#include "schema/tensor.h"

namespace hone {

// This is raised whenever a worker of the previous version would misread a Program. Every earlier
// version still runs. Version 2 added the tasks of a launch on the CPU, and version 3 ranges,
// tensor maps, images and lists of whole numbers.
constexpr int kProgramVersion = 3;

// Numbers only, so that no workload's text can reach a kernel as code.
using Constant = std::variant<int64_t, std::vector<double>>;

// Source files, specialised by constants that they see as macros of the header "constants.h".
struct Code {
  std::string main_file;
  SourceFiles files;
  std::map<std::string, Constant> constants;
  std::vector<std::string> features;  // The code may use all these features of the instruction set.
  // The compiler gets these, which are among those of compiler_options.h.
  std::vector<std::string> options;

  bool operator==(const Code&) const = default;
};

struct Buffer {
  std::string name;
  Role role = Role::input;
  int64_t bytes = 0;
  // If any buffer has a stride, the launches of `run` are repeated as often as the first size says,
  // and each time that buffer lies so many bytes further on.
  int64_t stride = 0;

  bool operator==(const Buffer&) const = default;
};

// This is what a GPU's kernel gets in place of one of its null arguments.
struct Literal {
  int64_t position = 0;
  int64_t bytes = 0;
  int64_t bits = 0;       // Only a number has these.
  bool is_local = false;  // It is no number, but so many bytes of OpenCL's local memory.

  bool operator==(const Literal&) const = default;
};

// A CUDA kernel gets this description for Hopper's copy engine in place of a buffer's address. The
// elements are words, and each list starts with the innermost axis.
struct TensorMap {
  int64_t position = 0;  // This is the argument's.
  int64_t offset = 0;    // The tensor starts so many bytes into the buffer.
  bool rounds_to_tf32 = false;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // They count bytes, and leave out the innermost axis.
  // One copy takes a box of these sizes, and swizzles its lines. With windows it takes so many
  // words of so many pixels.
  std::vector<int64_t> box;
  // For each axis of an image, the windows' corners lie a step apart, from `lower` after the first
  // pixel to `upper` after the last. These are empty without windows.
  std::vector<int64_t> steps;
  std::vector<int64_t> lower;
  std::vector<int64_t> upper;

  bool operator==(const TensorMap&) const = default;
};

// A Launch is one call of a kernel, and each begins when the one before has ended.
//
// On a GPU, `entry` takes the pointers one by one, and `grid` counts groups along one to three
// axes.
//
// On a CPU it is `extern "C" void entry(void* const* arguments, long task, long thread)`, to be
// called once for each of `grid[0]` tasks. The workspace has scratch for `group[0]` threads, and
// two tasks that run at once must get different numbers below that. A launch without a grid is one
// task.
struct Launch {
  std::string entry;
  std::vector<std::string> arguments;  // Names of buffers; an empty name passes null.
  std::vector<int64_t> grid;
  std::vector<int64_t> group;
  int64_t shared_bytes = 0;
  int64_t slice = 0;  // If not 0, the most groups to start at once, for the sake of a watchdog.
  std::vector<Literal> literals;
  std::vector<std::string> symbols;  // Buffers that CUDA's variables of the same names must hold.
  std::vector<TensorMap> tensor_maps;
  // An OpenCL kernel gets the last argument's buffer as an image, whose texels have four words.
  bool ends_in_image = false;

  // The result is null if that argument is a buffer, or null itself.
  const Literal* literal_at(size_t position) const;
  int64_t group_threads() const;
  bool operator==(const Launch&) const = default;
};

// A vendor's name ends in this if its library may round an f32 workload to TF32.
constexpr std::string_view kWithTf32 = "_tf32";

enum class Stage { pack, run };

struct Program {
  BackendId backend = kHostBackend;
  Code code;
  std::vector<Buffer> buffers;
  std::vector<Launch> pack;  // Once, outside the timing.
  std::vector<Launch> run;   // All that a reported time covers.
  Workload workload;         // This is what the output is verified against.
  // If not empty, the library that computes the output, or the bare sums that `run` then finishes.
  std::string vendor;
  // A custom kernel may have one config whose results it must match.
  std::vector<Program> trusted;

  // The digest of its outline. Snapshots find prebuilt code by it, so a field that is added later
  // must stay out of the JSON while it has its default.
  std::string id() const;
  // Gives the oldest version that can express it, so that a new one leaves the others their ids.
  int version() const;

  bool allows_tf32() const { return workload.dtype.is_tf32 || vendor.ends_with(kWithTf32); }

  // Gives the size of the first buffer with this role, or 0.
  int64_t bytes(Role role) const;
  // Lists the buffers that its launches name as symbols.
  std::vector<Buffer> symbols() const;
  bool operator==(const Program&) const = default;
};

std::string to_json_text(const Program& program);
// Does the same, with a digest in place of each file's text and of a custom kernel's definition.
std::string outline_of(const Program& program);
// Visits each of those digests with its text. One may come twice.
void for_each_text(const Program& program,
                   const std::function<void(const std::string&, std::string_view)>& visit);

// Rejects another version, and names that could escape a build folder or pass for code.
Program parse_program(std::string_view text);
// `text_of` gives the text for a digest.
Program parse_outline(std::string_view outline,
                      const std::function<std::string(const std::string&)>& text_of);

// The text of "constants.h". Whole numbers are long, unless there is a constant NARROW_INDEX. A
// list has doubles, unless there is a constant WHOLE_LISTS.
std::string constants_header(const Code& code);

// All of `code` as one text, for a compiler that has no files to include.
std::string flattened(const Code& code);

// Tells whether `text` can name something in C.
bool is_identifier(std::string_view text);

}  // namespace hone
