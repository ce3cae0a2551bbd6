#include "base/mapping.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/error.h"

namespace hone {

void Unmap::operator()(std::byte* mapping) const { munmap(mapping, bytes); }

FileBytes::FileBytes(std::string bytes) {
  const auto held = std::make_shared<const std::string>(std::move(bytes));
  owner_ = held;
  view_ = *held;
}

FileBytes FileBytes::mapped(const Path& path, size_t limit) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  struct stat status = {};
  if (!file || fstat(file.get(), &status) != 0)
    reject("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  const auto size = static_cast<size_t>(status.st_size);
  if (size == 0 || size > limit) reject("{} is empty, or has over {} bytes", path.string(), limit);
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) fail_errno("cannot map " + path.string());
  FileBytes bytes;
  bytes.owner_ = Mapping(static_cast<std::byte*>(start), {size});
  bytes.view_ = {static_cast<const char*>(start), size};
  bytes.is_mapped_ = true;
  return bytes;
}

void FileBytes::release_pages() const {
  if (is_mapped_) madvise(const_cast<char*>(view_.data()), view_.size(), MADV_DONTNEED);
}

}  // namespace hone
