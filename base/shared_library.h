// A library that is loaded at run time, so that Hone starts on a machine that lacks it.
#pragma once

#include <string>
#include <vector>

namespace hone {

// Stays loaded for good, since such libraries leave threads and exit handlers behind.
class SharedLibrary {
 public:
  // The first of `names` that loads, each from the loader's own places and then from `folders`.
  // Throws `unavailable`, naming `what`.
  SharedLibrary(const std::string& what, const std::vector<std::string>& names,
                const std::vector<std::string>& folders = {});

  // Throws `unavailable` if the library lacks the symbol.
  template <class Function>
  void bind(Function*& function, const char* symbol) const {
    function = reinterpret_cast<Function*>(address_of(symbol));
  }

  // The function must have exactly these parameters.
  template <class Result = int, class... Arguments>
  Result call(const char* symbol, Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(address_of(symbol))(arguments...);
  }

  // Gives the folder of the file that has this symbol.
  std::string folder_of(const char* symbol) const;

 private:
  void* address_of(const char* symbol) const;

  std::string what_;
  void* handle_ = nullptr;
};

}  // namespace hone
