#include "base/base64.h"
#include "base/csv.h"
#include "base/json.h"
#include "base/plain_text.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using namespace std::string_literals;

TEST(PlainText, GoesByTheByteOrderMarkAlone) {
  for (const std::string& bytes :
       {"a\xf0\x9f\x98\x80"s, "\xef\xbb\xbf\x61\xf0\x9f\x98\x80"s, "\xff\xfe\x61\0\x3d\xd8\0\xde"s,
        "\xfe\xff\0\x61\xd8\x3d\xde\0"s, "\xff\xfe\0\0\x61\0\0\0\0\xf6\1\0"s,
        "\0\0\xfe\xff\0\0\0\x61\0\1\xf6\0"s})
    EXPECT_EQ(plain_text(bytes, "f"), "a\U0001f600");
  EXPECT_EQ(plain_text("a\0b\0"s, "f"), "a\0b\0"s);
  EXPECT_EQ(error_of([] { plain_text("\xff\xfe\x61\0\x62"s, "f"); }),
            "f has the byte-order mark of UTF-16, but is damaged or cut short at byte 4");
}

TEST(Base64, HasTheValuesOfRfc4648AndNeedsNoPadding) {
  for (const auto& [bytes, text] : std::map<std::string, std::string>{{"", ""},
                                                                      {"f", "Zg=="},
                                                                      {"fo", "Zm8="},
                                                                      {"foo", "Zm9v"},
                                                                      {"foob", "Zm9vYg=="},
                                                                      {"\xfb\xff\0"s, "+/8A"}}) {
    EXPECT_EQ(to_base64(bytes), text);
    EXPECT_EQ(from_base64(text), bytes);
    EXPECT_EQ(from_base64(text.substr(0, text.find('='))), bytes);
  }
  for (const char* text : {"Zg==Zg==", "Zm 9v", "Zm9\xff"})
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
}

TEST(Csv, AQuotedCellHoldsSeparatorsAndLineBreaks) {
  const std::vector<CsvRow> rows =
      parse_csv("a,b\n\"x, y\",\"1\n2\"\nc:\\n,5\" disk\nz,3\" disk", "f");
  ASSERT_EQ(rows.size(), 4);
  EXPECT_THAT(rows[1].cells, ElementsAre("x, y", "1 2"));
  EXPECT_THAT(rows[2].cells, ElementsAre("c:\\n", "5 disk"));
  EXPECT_EQ(rows[2].line, 4);
  EXPECT_EQ(error_of([] { parse_csv("a,b\n1,\"2\n3,4", "f"); }), "f:2: a quoted cell has no end");
}

TEST(Json, RefusesAKeyTwiceOnlyWithinOneObject) {
  EXPECT_EQ(parse_json(R"({"a": {"a": 1}, "b": [{"a": 2}, {"a": 3}]})", 8)["b"][1]["a"], 3);
  EXPECT_EQ(error_of([] { parse_json(R"({"a": {"b": 1}, "a": 2})", 8); }),
            "an object has the key 'a' twice");
}

TEST(ReadFile, RefusesAFileByItsSizeBeforeReadingIt) {
  const ScratchFolder folder;
  const Path file = folder.path() / "sparse";
  write_file(file, "");
  // Reading up to this limit would end in std::bad_alloc.
  constexpr size_t kLimit = size_t{1} << 40;
  std::filesystem::resize_file(file, kLimit + 1);
  EXPECT_THAT(error_of([&] { read_file(file, kLimit); }), HasSubstr("is over the limit"));
  std::filesystem::resize_file(file, 10);
  EXPECT_EQ(read_file(file, 10), std::string(10, '\0'));
}

}  // namespace
}  // namespace hone::test
