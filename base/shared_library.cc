#include "base/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"

namespace hone {

SharedLibrary::SharedLibrary(const std::string& what, const std::vector<std::string>& names,
                             const std::vector<std::string>& folders)
    : what_(what) {
  std::string reason = "the loader finds no " + join(names, " or ");
  for (const std::string& name : names) {
    std::vector<std::string> paths = {name};
    for (const std::string& folder : folders) paths.push_back(fmt::format("{}/{}", folder, name));
    for (const std::string& path : paths) {
      handle_ = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
      // One that is there, but lacks something itself, says more.
      const std::string error = dlerror();
      if (!error.starts_with(path + ": cannot open")) reason = error;
    }
  }
  fail(ErrorKind::unavailable, "{} was not found: {}", what, reason);
}

std::string SharedLibrary::folder_of(const char* symbol) const {
  Dl_info place{};
  dladdr(address_of(symbol), &place);
  return std::filesystem::path(place.dli_fname).parent_path();
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(ErrorKind::unavailable, "{} is too old: it lacks {}", what_, symbol);
  return address;
}

}  // namespace hone
