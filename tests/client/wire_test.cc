#include "client/import/onnx/wire.h"

#include "client/import/onnx/message.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using onnx_file::WireWriter;
using namespace std::string_literals;

TEST(Wire, WritesTheShortestEncoding) {
  std::string bytes;
  WireWriter outer(bytes);
  outer.add_integer(1, 150);
  WireWriter(outer, 3).add_bytes(2, "ab");
  { const WireWriter empty(outer, 16); }
  outer.add_float(4, 1);
  EXPECT_EQ(bytes, "\x08\x96\x01\x1a\x04\x12\x02\x61\x62\x82\x01\x00\x25\x00\x00\x80\x3f"s);
}

TEST(Wire, ReadsWhatItWritesAndPackedNumbers) {
  std::string bytes;
  WireWriter outer(bytes);
  outer.add_integer(1, INT64_MIN);
  outer.add_bytes(1, "\x03\x8e\x02");
  WireWriter(outer, 2).add_bytes(7, std::string(300, 'x'));
  outer.add_float(3, -2);
  outer.add_bytes(3, "\0\0\x80\x3f"s);
  const onnx_file::Message message(bytes);
  EXPECT_EQ(message.integers(1), (Shape{INT64_MIN, 3, 270}));
  EXPECT_EQ(message.message(2).text(7), std::string(300, 'x'));
  EXPECT_EQ(message.floats(3), (Values{-2, 1}));
}

TEST(Wire, RefusesMalformedBytes) {
  // These are field 0, a group, an unended varint, one of 11 bytes, and two values that are cut
  // short.
  for (const std::string& bytes :
       {"\x00\x01"s, "\x0b"s, "\x08\x80"s, "\x08" + std::string(10, '\x80') + "\x01", "\x0d\x01"s,
        "\x0a" + std::string(9, '\xff') + "\x01"}) {
    EXPECT_THAT(error_of([&] { onnx_file::Message{bytes}.has(1); }), HasSubstr("cut short"));
  }
  EXPECT_THAT(error_of([] { onnx_file::Message("\x0a\x03xyz").floats(1); }),
              HasSubstr("cut short"));
}

}  // namespace
}  // namespace hone::test
