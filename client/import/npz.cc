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
    if (contents.size() > limit) reject("{} unpacks to far more than is needed", name);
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
    std::string key = path == nullptr ? "" : path;
    if (key.ends_with(".npy")) key.resize(key.size() - 4);
    const std::string where = fmt::format("{} in {}", printable(key), name);
    const std::string contents = unpack(archive.get(), index, where, limit);
    limit -= contents.size();
    if (!arrays.emplace(key, parse_npy(contents, where)).second)
      reject("{} holds {} twice", name, printable(key));
  }
  return arrays;
}

std::string to_npz(const std::map<std::string, std::string>& files) {
  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> sink(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  Archive archive(sink ? zip_open_from_source(sink.get(), ZIP_TRUNCATE, nullptr) : nullptr,
                  zip_discard);
  if (!archive) throw std::bad_alloc();
  zip_source_keep(sink.get());
  for (const auto& [key, contents] : files) {
    zip_source_t* source = zip_source_buffer(archive.get(), contents.data(), contents.size(), 0);
    const zip_int64_t index =
        zip_file_add(archive.get(), (key + ".npy").c_str(), source, ZIP_FL_ENC_GUESS);
    if (index < 0) zip_source_free(source);
    if (index < 0 || zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) != 0)
      fail("'{}' cannot go into a .npz file: {}", printable(key), zip_strerror(archive.get()));
  }
  if (zip_close(archive.get()) != 0)
    fail("the .npz file cannot be made: {}", zip_strerror(archive.get()));
  std::ignore = archive.release();
  zip_stat_t status;
  if (zip_source_stat(sink.get(), &status) != 0 || zip_source_open(sink.get()) != 0)
    throw std::bad_alloc();
  std::string bytes(status.size, 0);
  zip_source_read(sink.get(), bytes.data(), bytes.size());
  zip_source_close(sink.get());
  return bytes;
}

}  // namespace hone
