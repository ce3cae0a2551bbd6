// hone-opencl: the OpenCL driver in a process of its own, which can be run side by side, and
// killed.
//
//   hone-opencl --devices
//   hone-opencl NUMBER --version
//   hone-opencl NUMBER SOURCE BINARY [OPTION...]
#include "kernels/opencl/queue.h"

namespace hone::opencl {
namespace {

void compile(int number, const Path& source, const Path& output, const std::string& options) {
  const Queue queue(number);
  const Owned<cl_program> program = queue.build_source(read_file(source, SIZE_MAX), options);
  size_t size = 0;
  check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr),
        "sizing the binary");
  std::string binary(size, '\0');
  char* start = binary.data();
  check(api().clGetProgramInfo(program.get(), CL_PROGRAM_BINARIES, sizeof start, &start, nullptr),
        "reading the binary");
  write_file(output, binary);
}

void run(const std::vector<std::string>& words) {
  const auto number = static_cast<int>(words.empty() ? -1 : parse_integer(words[0]).value_or(-1));
  if (words == std::vector<std::string>{"--devices"}) {
    for (int each = 0; each < std::ssize(device_ids()); ++each)
      fmt::print("{}\n", to_line(describe_device(each)));
  } else if (number >= 0 && words.size() == 2 && words[1] == "--version") {
    const Listing listing = describe_device(number);
    fmt::print("{}, {}\n", listing.target.model, listing.driver);
  } else if (number >= 0 && words.size() >= 3) {
    compile(number, words[1], words[2], join({words.begin() + 3, words.end()}, " "));
  } else {
    reject("takes --devices, NUMBER --version, or NUMBER SOURCE BINARY [OPTION...]");
  }
}

}  // namespace
}  // namespace hone::opencl

int main(int argc, char** argv) try {
  hone::opencl::run({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-opencl", error);
}
