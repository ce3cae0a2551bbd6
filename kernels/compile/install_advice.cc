#include "kernels/compile/install_advice.h"

#include <map>

#include "base/text.h"

namespace hone {

std::string command_to_install_compiler(std::string_view os_release, bool is_root) {
  const std::string sudo = is_root ? "" : "sudo ";
  // A fresh container has no lists of packages yet.
  const std::map<std::string, std::string> commands = {
      {"debian", sudo + "apt-get update && " + sudo + "apt-get install g++"},
      {"fedora", sudo + "dnf install gcc-c++"},
      {"rhel", sudo + "dnf install gcc-c++"},
      {"suse", sudo + "zypper install gcc-c++"},
      {"arch", sudo + "pacman -S gcc"}};
  // ID_LIKE lists the systems that this one derives from, such as Debian for Ubuntu.
  for (std::string line : split(os_release, '\n')) {
    if (!line.starts_with("ID=") && !line.starts_with("ID_LIKE=")) continue;
    std::erase_if(line, [](char letter) { return letter == '"' || letter == '\''; });
    for (const std::string& system : split_words(split(line, '=')[1])) {
      if (commands.contains(system)) return commands.at(system);
    }
  }
  return "conda install -c conda-forge gxx";
}

}  // namespace hone
