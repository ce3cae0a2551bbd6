#include "client/commands/options.h"
#include "client/import/inputs.h"
#include "client/import/npz.h"
#include "client/import/shape_list.h"
#include "client/output/progress.h"
#include "tests/support/arrays.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

std::vector<std::string> lines_of(const std::vector<CountedWorkload>& workloads) {
  std::vector<std::string> lines;
  lines.reserve(workloads.size());
  for (const auto& [workload, count] : workloads)
    lines.push_back(fmt::format("{} *{}", to_text(workload), count));
  return lines;
}

std::string utf16(const std::u16string& text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(WorkloadFile, ReadsTheSameHoweverAnEditorSavedIt) {
  const std::u16string wide =
      u"# caf\u00e9\r\ngemm m=1 n=2 k=3\r\nconv c=1 k=1 in=4\u00d74 filter=1 count=2";
  for (const std::string& bytes : std::vector<std::string>{
           "gemm m=1 n=2 k=3\nconv c=1 k=1 in=4x4 filter=1 count=2\n",
           "\xef\xbb\xbfgemm m=1 n=2 k=3\r\n\r\n  \r\nconv c=1 k=1 in=4x4 filter=1 count=2\r\n\x1a",
           "GEMM\tM=1\xc2\xa0N=2 K=3 # caf\xe9\rconv c=1 k=1 in=4\u00d74 filter=1 count=2",
           utf16(u"\ufeff" + wide, false), utf16(u"\ufeff" + wide, true)}) {
    EXPECT_THAT(lines_of(parse_shape_list(bytes, "f")),
                ElementsAre("gemm m=1 n=2 k=3 *1", "conv c=1 k=1 in=4x4 filter=1x1 *2"));
  }
}

TEST(WorkloadFile, AFaultNamesTheFileAndTheLine) {
  EXPECT_EQ(error_of([] {
              parse_shape_list("# a\r\n\r\nconv c=30 k=4 in=4 filter=1 groups=4", "layers.txt");
            }),
            "layers.txt:3: c=30 is not a multiple of groups=4");
  EXPECT_EQ(error_of([] { parse_shape_list("# nothing\n", "f"); }), "f has no workloads");
  EXPECT_THAT(error_of([] { parse_shape_list(std::string("abc\0def", 7), "f"); }),
              HasSubstr("not a text file"));
  EXPECT_THAT(error_of([] { read_inputs({"missing.txt"}); }), HasSubstr("cannot read missing.txt"));
}

TEST(ShapeList, ATableReadsTheSameHoweverASpreadsheetSavedIt) {
  for (
      const std::string& bytes : std::vector<std::string>{
          "name,w,h,c,k,filter_w,filter_h,stride_w,stride_h,count\nfirst,9,8,3,4,5,3,2,1,2\n",
          ("\xef\xbb\xbfMy layers;;\r\n\r\nName; W ;H;C;K;Filter W;Filter H;Stride-W;STRIDE_H;count"
           "\r\n;;;;;;;;;\r\n\"a; b\";9;8;3,0;4;5;3;2;1;2\r\n"),
          utf16(u"\ufeffop\tc\tk\tin\tfilter\tstride\tm\tcount\r\nConv\t3\t4\t8 x "
                u"9\t3x5\t1x2\t\t2\r\n",
                false),
          ("sep=,\nLayers, by size\n"
           "c,k,in,filter,stride,count,remarks\n3.0e+00,4,8x9,3x5,1x2,2,slow"),
          "workload,count\nconv c=3 k=4 in=8x9 filter=3x5 stride=1x2,2",
          R"([{"op": "conv", "c": 3, "k": 4.0, "in": [8.0, 9], "filter": "3x5", "stride": [1, 2], "count": 2}])",
          R"({"workloads": [{"workload": "conv c=3 k=4 in=8x9 filter=3x5 stride=1x2", "count": 2, "macs": 1}]})",
          "# layers\n\nmb1_ic3oc4_ih8kh3_iw9kw5sw2_n\"net:first*2\"\r\n"}) {
    EXPECT_THAT(lines_of(parse_shape_list(bytes, "f")),
                ElementsAre("conv c=3 k=4 in=8x9 filter=3x5 stride=1x2 *2"))
        << bytes;
  }
  EXPECT_THAT(
      lines_of(parse_shape_list("set,m,n,k,trans_a,trans_b\nx,1,2,3,0,TRUE\nx,4,5,6,1,0", "f")),
      ElementsAre("gemm m=1 n=2 k=3 b=nk *1", "gemm m=4 n=5 k=6 a=km *1"));
}

TEST(ShapeList, AnAxisWithNoValueTakesTheDefault) {
  EXPECT_THAT(lines_of(parse_shape_list("c,k,in,filter,pad_h,pad_w\n1,1,5x5,3x1,1,", "f")),
              ElementsAre("conv c=1 k=1 in=5x5 filter=3x1 pad=1x0 *1"));
}

TEST(ShapeList, BenchdnnsDescriptorsHaveItsDefaults) {
  for (const auto& [descriptor, text] : std::map<std::string, std::string>{
           {"ic4ih10oc8oh10kh3", "conv n=2 c=4 k=8 in=10x10 filter=3x3 pad=1"},
           {"mb1ic3ih224oc8oh112kh7sh2ph3", "conv c=3 k=8 in=224x224 filter=7x7 stride=2 pad=3"},
           {"mb1ic3ih8oc8oh4kh3sh2ph0", "conv c=3 k=8 in=8x8 filter=3x3 stride=2 pad=0:1"},
           {"g2mb1ic4ih9iw7oc4kh3kw3dh2dw1",
            "conv c=4 k=4 in=9x7 filter=3x3 dilation=3x2 groups=2"},
           {"mb1ic4id5oc4kd3", "conv c=4 k=4 in=5x5x5 filter=3x3x3"},
           {"mb1ic4iw5oc4kw3", "conv c=4 k=4 in=5 filter=3"},
           {"mb8ic16ih3oc32", "gemm m=8 n=32 k=144 b=nk"},
           {"mb8ic16oc32", "gemm m=8 n=32 k=16 b=nk"},
           {"12x128x64:12x64x32_n\"a:b:12\"", "gemm m=128 n=32 k=64 batch=12"},
           {"4x8x16:1x16x32", "gemm m=32 n=32 k=16"}}) {
    EXPECT_THAT(lines_of(parse_shape_list(descriptor, "f")),
                ElementsAre(to_text(parse_workload(text)) + " *1"));
  }
}

TEST(ShapeList, AFaultNamesItsPlaceAndItsCause) {
  for (const auto& [bytes, message] : std::map<std::string, std::string>{
           {"c,k,in,filter,strides\n1,1,4,1,2",
            "f:2: unknown key 'strides' for conv; did you mean 'stride'?"},
           {"m,n,k\n1,2,3\n1,2", "f:3: this row has 2 cells"},
           {"m;n;k\n1.000;2;3", "f:2: m=1.000 needs a whole number"},
           {"name,m,n,k\na,1,2,3\nTotal,1,2,3", "f:3: this is a row of totals"},
           {"c,k,in,filter\n1,1,56 56,3", "in has the value '56 56'; join several sizes with x"},
           {"c;k;in;filter;pad\n1;1;5x5;3;1,0", "pad has the value '1,0'"},
           {utf16(u"gemm m=1 n=2 k=3", false), "UTF-16 needs a byte-order mark"},
           {"m,n,k,m\n1,2,3,4", "m is given twice"},
           {"c,k,h,w,filter_h\n1,1,4,4,3", "filter_w has no value"},
           {R"(["gemm m=1 n=1 k=1", {"m": 1}])", "f: entry 2: gemm needs the key n"},
           {R"([{"m": 1, "n": 1, "k": 1, "m": 2}])", "the key 'm' twice"},
           {R"([{"m": 1, "n": )", "f is not valid JSON"},
           {std::string(100000, '['), "nested more than 8 deep"},
           {"mb1ic3ih8oc8kh3\nmb1ic3ih8oc8kh3zz1", "f:2: 'zz' is not an entry"},
           {"mb1ic3ih8oc8kh3n\"cut", "no closing quote"},
           {"--strides=1 mb1ic3ih8oc8kh3", "no workload for benchdnn's option --strides"}}) {
    EXPECT_THAT(error_of([&bytes = bytes] { parse_shape_list(bytes, "f"); }), HasSubstr(message));
  }
}

TEST(Inputs, NeedNoQuotesAndEqualOnesMerge) {
  EXPECT_THAT(lines_of(read_inputs({"gemm", "m=1", "n=2", "k=3", "gemm m=9 n=9 k=9",
                                    "gemm k=3 n=2 m=1", "count=4"})
                           .workloads),
              ElementsAre("gemm m=1 n=2 k=3 *5", "gemm m=9 n=9 k=9 *1"));
}

template <class Number>
std::string npy(const std::string& header, const std::vector<Number>& values) {
  return std::string("\x93NUMPY\x01\x00", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number));
}

TEST(Npy, WritesWhatNumpyWrites) {
  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(npy_file({2}, {1, 2}), npy<float>(header + "\n", {1, 2}));
}

TEST(Npy, ReadsFortranOrderDoublesAndBigEndian) {
  const Array fortran = parse_npy(
      npy<double>("{'descr': '<f8', 'fortran_order': True, 'shape': (2, 3)}", {1, 4, 2, 5, 3, 6}),
      "f");
  EXPECT_THAT(fortran.shape, ElementsAre(2, 3));
  EXPECT_THAT(fortran.values, ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(parse_npy(npy<uint8_t>("{'descr':'>f4','fortran_order':False,'shape':(1,)}",
                                     {0x3f, 0xc0, 0, 0}),
                        "f")
                  .values,
              ElementsAre(1.5));
}

TEST(Npy, ReadsEveryNumericType) {
  for (const auto& [type, bytes, value] :
       std::vector<std::tuple<std::string, std::vector<uint8_t>, double>>{
           {"|i1", {0xfe}, -2},
           {"|u1", {0xfe}, 254},
           {"|b1", {1}, 1},
           {">i2", {0xff, 0x00}, -256},
           {"<u4", {0, 0, 0, 0x80}, 0x1p31},
           {"<i8", std::vector<uint8_t>(8, 0xff), -1},
           {"<f2", {0x00, 0xbe}, -1.5},
           {"<V2", {0xc0, 0x3f}, 1.5}}) {
    EXPECT_THAT(
        parse_npy(npy("{'descr': '" + type + "', 'fortran_order': False, 'shape': ()}", bytes), "f")
            .values,
        ElementsAre(value))
        << type;
  }
}

TEST(Npz, ReadsItsArraysAndNamesItsFaults) {
  const std::string whole = npz_file({{"one", {1.5}}, {"many", Values(1000, 2)}});
  const std::map<std::string, Array> arrays = parse_npz(whole, "q.npz", 10'000);
  EXPECT_THAT(arrays.at("one").values, ElementsAre(1.5));
  EXPECT_EQ(arrays.at("many").values, Values(1000, 2));

  const auto fault = [](const std::string& bytes, size_t limit) {
    return error_of([&] { parse_npz(bytes, "q.npz", limit); });
  };
  EXPECT_THAT(fault(whole, 1000), HasSubstr("many in q.npz unpacks to far more"));
  EXPECT_THAT(fault(whole.substr(0, whole.size() / 2), 10'000),
              HasSubstr("q.npz is damaged or cut short"));
  EXPECT_THAT(fault(npy_file({}, {1}), 10'000), HasSubstr("but a .npy file"));
  std::string flipped = whole;
  flipped[60] ^= 1;
  EXPECT_THAT(fault(flipped, 10'000), HasSubstr("is damaged"));
}

TEST(Npy, FaultsAreNamed) {
  const auto fault = [](const std::string& bytes) {
    return error_of([&] { parse_npy(bytes, "x.npy"); });
  };
  const std::string whole = npy_file({2}, {1, 2});
  EXPECT_THAT(fault(whole.substr(0, whole.size() - 1)), HasSubstr("x.npy has 7 bytes of data"));
  EXPECT_THAT(fault(whole.substr(0, 40)), HasSubstr("cut short"));
  EXPECT_THAT(fault("PK\3\4 and so on"), HasSubstr(".npz"));
  EXPECT_THAT(fault(npy<float>("{'descr': '<c8', 'fortran_order': False, 'shape': (1,)}", {0, 0})),
              HasSubstr("'<c8'"));
  EXPECT_THAT(fault(npy<float>("{'descr': '<f4'}", {0})), HasSubstr("no 'shape'"));
}

TEST(Duration, TakesUnitsAndRejectsTheRest) {
  EXPECT_THAT((std::vector{parse_duration("90"), parse_duration("90s"), parse_duration("1.5m"),
                           parse_duration("2h"), parse_duration("250ms")}),
              ElementsAre(90, 90, 90, 7200, 0.25));
  for (const char* text : {"", "s", "0", "-1s", "5 days", "inf", "nan"}) {
    EXPECT_THAT(error_of([&] { parse_duration(text); }), HasSubstr("positive duration"));
  }
}

TEST(Progress, ShowsABarTheTrialsAndAnEta) {
  const JobStatus status{{.items = {{.trials = 120}}, .message = "gemm m=1 n=1 k=1"}, 0.25, 65};
  EXPECT_EQ(progress_line(status),
            "[#####---------------]  25%  120 trials  ETA 1:05  gemm m=1 n=1 k=1");
}

}  // namespace
}  // namespace hone::test
