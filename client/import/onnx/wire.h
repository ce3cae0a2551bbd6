// The wire format of Protocol Buffers: a message is a run of fields, each a tag and a value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hone::onnx_file {

enum class WireType { varint = 0, fixed64 = 1, length_delimited = 2, fixed32 = 5 };

struct WireField {
  int number;
  WireType type;
  std::string_view bytes;  // These are the value's own, without the tag or a length.
};

// Reads from the front of bytes that outlive it. Any method rejects bytes that are malformed.
class WireReader {
 public:
  explicit WireReader(std::string_view bytes) : rest_(bytes) {}

  bool is_done() const { return rest_.empty(); }
  WireField field();
  uint64_t varint();
  std::string_view take(uint64_t count);

 private:
  std::string_view rest_;
};

// Appends fields to a string that outlives it.
class WireWriter {
 public:
  explicit WireWriter(std::string& bytes) : bytes_(bytes) {}
  // Writes a message into a field of `parent`, which takes nothing else until this is destroyed.
  WireWriter(WireWriter& parent, int field);
  WireWriter(const WireWriter&) = delete;
  WireWriter& operator=(const WireWriter&) = delete;
  ~WireWriter();

  void add_integer(int field, int64_t value);
  void add_float(int field, float value);
  void add_bytes(int field, std::string_view value);

 private:
  void add_tag(int field, WireType type);

  std::string& bytes_;
  size_t start_ = 0;  // An inner message's fields start here. It is 0 for the outermost.
};

}  // namespace hone::onnx_file
