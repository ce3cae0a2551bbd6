#include "tests/support/arrays.h"

#include <zip.h>

#include <list>

#include "base/files.h"
#include "client/import/npy.h"

namespace hone::test {

std::string npy_file(const Shape& shape, const Values& values, Element element) {
  const Tensor tensor{.element = element, .shape = shape};
  return to_npy(tensor, encode(tensor, values));
}

std::string npz_file(const std::map<std::string, Values>& arrays) {
  const ScratchFolder folder;
  const Path path = folder.path() / "arrays.npz";
  zip_t* archive = zip_open(path.c_str(), ZIP_CREATE, nullptr);
  std::list<std::string> files;  // Read when the archive closes.
  for (const auto& [key, values] : arrays) {
    const std::string& file = files.emplace_back(
        npy_file(values.size() == 1 ? Shape{} : Shape{std::ssize(values)}, values));
    zip_file_add(archive, (key + ".npy").c_str(),
                 zip_source_buffer(archive, file.data(), file.size(), 0), 0);
  }
  zip_close(archive);
  return read_file(path, SIZE_MAX);
}

}  // namespace hone::test
