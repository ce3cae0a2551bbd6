// hone-nvrtc: NVRTC as a compiler that can be run side by side, and killed.
//
//   hone-nvrtc --version
//   hone-nvrtc ARCHITECTURE SOURCE CUBIN [PTX] [-OPTION...]
//
// Includes are found from the current folder, and then in the toolkit. The log goes to standard
// output; with PTX it has each kernel's registers.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "kernels/cuda/architecture.h"
#include "kernels/cuda/toolkit.h"

namespace hone::cuda {
namespace {

struct Unit;  // nvrtcProgram.

class Nvrtc : public SharedLibrary {
 public:
  Nvrtc() : SharedLibrary(open_nvrtc()) { call("nvrtcVersion", &major_, &minor_); }

  // From 12.9 on it would start the driver on every call, for a cache that Hone has itself.
  bool has_cache() const { return std::pair(major_, minor_) >= std::pair(12, 9); }

  // `what` is "CUBIN", "PTX" or "ProgramLog".
  std::string get(Unit* unit, const std::string& what) const {
    size_t size = 0;
    if (call(("nvrtcGet" + what + "Size").c_str(), unit, &size) != 0)
      fail("NVRTC gives no {}", what);
    std::string bytes(size, '\0');
    call(("nvrtcGet" + what).c_str(), unit, bytes.data());
    return bytes;
  }

  std::string version() const {
    int count = 0;
    call("nvrtcGetNumSupportedArchs", &count);
    std::vector<int> architectures(count);
    call("nvrtcGetSupportedArchs", architectures.data());
    // The list leaves out the names with a letter.
    const bool has_hopper = major_ != 11 && std::ranges::count(architectures, 90) > 0;
    return fmt::format("NVRTC {}.{} for sm_{}{}", major_, minor_, fmt::join(architectures, " sm_"),
                       has_hopper ? std::string(" ") + kHopperOnly : "");
  }

 private:
  int major_ = 0;
  int minor_ = 0;
};

int compile(const std::vector<std::string>& words, std::vector<std::string> more) {
  const Nvrtc nvrtc;
  const std::string source = read_file(words[1], SIZE_MAX);
  const char* const* none = nullptr;
  Unit* unit = nullptr;
  if (nvrtc.call("nvrtcCreateProgram", &unit, source.c_str(), "kernel.cu", 0, none, none) != 0)
    fail("NVRTC does not start");
  // A "compute_" architecture would succeed too, with an empty CUBIN.
  const std::string architecture = "--gpu-architecture=" + words[0];
  std::vector<const char*> options = {architecture.c_str(), "--include-path=."};
  if (join(more, " ").find("-std=") == std::string::npos) options.push_back("--std=c++17");
  std::vector<std::string> folders = toolkit_folders();
  folders.insert(folders.begin(), nvrtc.folder_of("nvrtcVersion"));
  for (const Path libraries : folders) {
    const Path headers = libraries.parent_path() / "include";
    if (std::filesystem::exists(headers / "cuda_fp16.h") ||
        std::filesystem::exists(headers / "crt"))
      more.push_back("--include-path=" + headers.string());
  }
  for (const std::string& option : more) options.push_back(option.c_str());
  if (nvrtc.has_cache()) options.push_back("--no-cache");
  if (words.size() > 3) options.push_back("--ptxas-options=-v");
  const int status =
      nvrtc.call("nvrtcCompileProgram", unit, static_cast<int>(options.size()), options.data());
  std::string log = nvrtc.get(unit, "ProgramLog");
  std::erase(log, '\0');
  fmt::print("{}", log);
  if (status == 0) write_file(words[2], nvrtc.get(unit, "CUBIN"));
  if (status == 0 && words.size() > 3) write_file(words[3], nvrtc.get(unit, "PTX"));
  nvrtc.call("nvrtcDestroyProgram", &unit);
  return status == 0 ? 0 : 1;
}

}  // namespace
}  // namespace hone::cuda

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto options =
      std::ranges::find_if(words, [](auto& word) { return word.starts_with('-'); });
  if (const auto count = options - words.begin(); count == 3 || count == 4)
    return hone::cuda::compile({words.begin(), options}, {options, words.end()});
  if (words != std::vector<std::string>{"--version"})
    hone::reject("takes --version, or ARCHITECTURE SOURCE CUBIN [PTX] [-OPTION...]");
  fmt::print("{}\n", hone::cuda::Nvrtc().version());
  return 0;
} catch (const std::exception& error) {
  return hone::report("hone-nvrtc", error);
}
