#include "kernels/compile/install_advice.h"

#include <map>

#include "base/text.h"

namespace hone {
namespace {

constexpr const char* kFromConda = "conda install -c conda-forge gxx";

}  // namespace

std::string command_to_install_compiler(std::string_view os_release, bool is_root) {
  // RHEL 8 and its kin have GCC 8.
  if (os_release.find("platform:el8") != std::string_view::npos) return kFromConda;
  const std::string sudo = is_root ? "" : "sudo ";
  // A fresh container has no lists of packages yet.
  const std::map<std::string, std::string> commands = {
      {"debian", sudo + "apt-get update && " + sudo + "apt-get install g++"},
      {"fedora", sudo + "dnf install gcc-c++"},
      {"arch", sudo + "pacman -S gcc"}};
  // ID_LIKE lists the systems that this one derives from, such as Debian for Ubuntu.
  for (std::string line : split(os_release, '\n')) {
    if (!line.starts_with("ID=") && !line.starts_with("ID_LIKE=")) continue;
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
    for (const std::string& system : split_words(split(line, '=')[1])) {
      if (commands.contains(system)) return commands.at(system);
    }
  }
  return kFromConda;
}

std::string advice_on_old_compiler(std::string_view output) {
  // GCC has the first from version 9 on, avx512bf16 from 10, and avxvnni from 11.
  for (const char* symptom : {"'__builtin_convertvector' was not declared", "line option '-mavx"}) {
    if (output.find(symptom) == std::string_view::npos) continue;
    return std::string(
               "\nThis compiler is too old. Name g++ 11 or later in HONE_CXX, or get one with `") +
           kFromConda + "`";
  }
  return "";
}

}  // namespace hone
