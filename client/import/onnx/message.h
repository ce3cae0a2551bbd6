// A Protocol Buffers message, read in place. So libhone needs no protobuf library,
// weights are not copied, and no version of ONNX's format is too new.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "schema/elements.h"

namespace hone::onnx_file {

// Its bytes must outlive it. Any method rejects bytes that are malformed.
class Message {
 public:
  Message() = default;
  explicit Message(std::string_view bytes);

  bool has(int field) const;

  // A field that is absent is 0 or empty.
  int64_t integer(int field) const;
  std::string_view bytes(int field) const;
  std::string text(int field) const { return std::string(bytes(field)); }
  Message message(int field) const { return Message(bytes(field)); }

  // These read repeated fields, packed or not.
  Shape integers(int field) const;
  Values floats(int field) const;
  Values doubles(int field) const;
  std::vector<std::string> texts(int field) const;
  std::vector<Message> messages(int field) const;

 private:
  std::string_view bytes_;
};

}  // namespace hone::onnx_file
