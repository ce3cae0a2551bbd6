#include "client/import/npz.h"

#include <zip.h>

#include <array>
#include <memory>

namespace hone {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

Archive open_archive(std::string_view bytes, const std::string& name) {
  if (!bytes.starts_with("PK")) {
    reject("{} is not a .npz file{}; numpy.savez writes one", name,
           bytes.starts_with("\x93NUMPY") ? ", but a .npy file" : "");
  }
  zip_error_t error;
  zip_error_init(&error);
  const std::unique_ptr<zip_error_t, decltype(&zip_error_fini)> owner(&error, zip_error_fini);
  zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, &error);
  Archive archive(source == nullptr ? nullptr : zip_open_from_source(source, ZIP_RDONLY, &error),
                  zip_discard);
  if (!archive) {
    zip_source_free(source);
    reject("{} is damaged or cut short: {}", name, zip_error_strerror(&error));
  }
  return archive;
}

// Reads to the end, where the checksum is compared.
std::string unpack(zip_t* archive, zip_uint64_t index, const std::string& name, size_t limit) {
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(zip_fopen_index(archive, index, 0),
                                                                zip_fclose);
  if (!file) reject("{} cannot be unpacked: {}", name, zip_strerror(archive));
  std::string contents;
  std::array<char, 16384> piece;
  while (const zip_int64_t size = zip_fread(file.get(), piece.data(), piece.size())) {
    if (size < 0) reject("{} is damaged: {}", name, zip_file_strerror(file.get()));
    contents.append(piece.data(), size);
    if (contents.size() > limit) reject("{} unpacks to far more than this workload needs", name);
  }
  return contents;
}

}  // namespace

std::map<std::string, Array> parse_npz(std::string_view bytes, const std::string& name,
                                       size_t limit) {
  const Archive archive = open_archive(bytes, name);
  std::map<std::string, Array> arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* path = zip_get_name(archive.get(), index, 0);
    std::string key = printable(path == nullptr ? "" : path);
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
    const std::string where = fmt::format("{} in {}", key, name);
    const std::string contents = unpack(archive.get(), index, where, limit);
    limit -= contents.size();
    if (!arrays.emplace(key, parse_npy(contents, where)).second)
      reject("{} holds {} twice", name, key);
  }
  return arrays;
}

}  // namespace hone
