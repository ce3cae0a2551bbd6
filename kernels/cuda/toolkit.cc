#include "kernels/cuda/toolkit.h"

#include <glob.h>

#include <algorithm>
#include <span>

#include "base/files.h"
#include "base/process.h"
#include "base/text.h"
#include "kernels/cuda/driver.h"

namespace hone::cuda {
namespace {

constexpr int kNewestMajor = 13;
constexpr int kOldestMajor = 11;

// Only the pattern has wildcards, whatever the folder's name holds.
void add_matches(const std::string& folder, const std::string& pattern,
                 std::vector<std::string>& paths) {
  std::string escaped;
  for (const char letter : folder) escaped += {'\\', letter};
  glob_t found{};
  glob((escaped + pattern).c_str(), GLOB_ONLYDIR, nullptr, &found);
  for (const char* path : std::span(found.gl_pathv, found.gl_pathc)) paths.emplace_back(path);
  globfree(&found);
}

// The packages of the Python that Hone is installed in come first, and then those of the usual one.
std::vector<std::string> python_package_folders() {
  std::vector<std::string> folders;
  for (Path folder = own_program("hone"); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename().string().ends_with("-packages")) folders.push_back(folder);
  }
  for (const std::string& folder : split(environment_variable("PYTHONPATH").value_or(""), ':'))
    folders.push_back(folder);
  const std::string home = environment_variable("HOME").value_or("/nonexistent");
  for (const std::string& prefix :
       {environment_variable("VIRTUAL_ENV").value_or(""),
        environment_variable("CONDA_PREFIX").value_or(""),
        find_program("python3").value_or("").parent_path().parent_path().string(), home + "/.local",
        std::string("/usr/local")}) {
    if (!prefix.empty()) add_matches(prefix, "/lib/python3*/*-packages", folders);
  }
  // Code is loaded from these, which the current folder must not decide.
  std::erase_if(folders, [](const std::string& folder) { return !folder.starts_with('/'); });
  return folders;
}

}  // namespace

std::vector<std::string> toolkit_folders() {
  std::vector<std::string> folders;
  if (const auto home = environment_variable("CUDA_HOME"))
    folders = {*home + "/lib64", *home + "/lib"};
  folders.emplace_back("/usr/local/cuda/lib64");
  if (const auto prefix = environment_variable("CONDA_PREFIX")) folders.push_back(*prefix + "/lib");
  for (const std::string& packages : python_package_folders())
    add_matches(packages, "/nvidia/cu*/lib", folders);
  return folders;
}

SharedLibrary toolkit_library(const std::string& what, const std::string& stem) {
  int newest = kNewestMajor;
  try {
    newest = std::max(driver_version() / 1000, kOldestMajor);
  } catch (const Error&) {
    // Without a driver, code is built for another machine.
  }
  std::vector<std::string> names;
  for (int major = newest; major >= kOldestMajor; --major) {
    // All of NVRTC 11 from 11.2 on goes by that version.
    names.push_back(
        fmt::format("{}.{}{}", stem, major, major == 11 && what == "NVRTC" ? ".2" : ""));
  }
  return {what, names, toolkit_folders()};
}

// It loads its built-ins by name when it first compiles, and from a wheel does not look beside
// itself.
SharedLibrary open_nvrtc() {
  const std::optional<std::string> chosen = environment_variable("HONE_NVRTC");
  SharedLibrary nvrtc = chosen ? SharedLibrary("the NVRTC that HONE_NVRTC names", {*chosen})
                               : toolkit_library("NVRTC", "libnvrtc.so");
  int major = 0;
  int minor = 0;
  nvrtc.call("nvrtcVersion", &major, &minor);
  const std::string builtins =
      fmt::format("{}/libnvrtc-builtins.so.{}.{}", nvrtc.folder_of("nvrtcVersion"), major, minor);
  if (std::filesystem::exists(builtins))
    const SharedLibrary loaded("NVRTC's built-ins", {builtins});
  return nvrtc;
}

}  // namespace hone::cuda
