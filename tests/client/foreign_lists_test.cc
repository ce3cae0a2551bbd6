// Shape lists as other tools write them.
#include "client/import/shape_list.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

// Both lists are read, and `expected` is a plain workload file.
void expect_same(const std::string& list, const std::string& expected,
                 const std::string& name = "f") {
  const auto read = [&](const std::string& text) {
    std::vector<std::string> lines;
    for (const auto& [workload, count] : parse_shape_list(text, name))
      lines.push_back(fmt::format("{} *{}", to_text(workload), count));
    return lines;
  };
  EXPECT_EQ(read(list), read(expected)) << list;
}

void expect_refusals(const Cases& cases) {
  for (const auto& [list, message] : cases)
    EXPECT_THAT(error_of([&list = list] { parse_shape_list(list, "f"); }), HasSubstr(message));
}

TEST(ForeignList, AnIndexColumnIsNoPartOfAWorkload) {
  for (const char* list :
       {",m,n,k\n0,1,2,3\n1,4,5,6", "\"\",\"m\",\"n\",\"k\"\n\"1\",1,2,3\n\"2\",4,5,6",
        ",Unnamed: 0,m,n,k\n0,0,1,2,3\n1,1,4,5,6", "#,m,n,k\n1,1,2,3\n2,4,5,6",
        "# Sizes, sorted\n#\tm\tn\tk\n\n1\t1\t2\t3\n2\t4\t5\t6", "# m,n,k\n1,2,3\n4,5,6",
        "# a, b, c\nm,n,k\n1,2,3\n4,5,6", ",workload\n0,gemm m=1 n=2 k=3\n1,gemm m=4 n=5 k=6",
        "#,workload\n1,gemm m=1 n=2 k=3\n2,gemm m=4 n=5 k=6"})
    expect_same(list, "gemm m=1 n=2 k=3\ngemm m=4 n=5 k=6");
  expect_refusals({{"m,,n,k\n1,9,2,3", "'9' is in a column with no name"}});
}

TEST(ForeignList, ColumnsMayHaveDeepBenchsAndPyTorchsNames) {
  for (const auto& [list, expected] :
       Cases{{"W,H,C,N,K,R,S,pad_w,pad_h,wstride,hstride\n70,16,1,4,32,5,20,1,0,2,3",
              "conv n=4 c=1 k=32 in=16x70 filter=5x20 pad=0x1 stride=3x2"},
             {"M,N,K,a_t,b_t\n1,2,3,true,false", "gemm m=1 n=2 k=3 a=km"},
             {"batch_size,in_channels,out_channels,height,width,kernel_size,stride,padding,bias,"
              "padding_mode\n"
              "2,3,4,8,9,\"(3, 5)\",\"[1, 2]\",\"(0, 1)\",True,zeros",
              "conv n=2 c=3 k=4 in=8x9 filter=3x5 stride=1x2 pad=0x1 epilogue=bias"},
             {"type,in_channels,out_channels,w,kernel_size,stride,output_padding,"
              "bias\nConvTranspose1d,3,4,8,\"(3,)\",2,1,False",
              "deconv c=3 k=4 in=8 filter=3 stride=2 output_pad=1"},
             {"batch_size,in_features,out_features,bias,epilogue\n2,3,4,1,relu",
              "gemm m=2 n=4 k=3 b=nk epilogue=bias+relu"}})
    expect_same(list, expected);
  expect_refusals({{"c,k,in,filter,padding_mode\n1,1,4,3,reflect", "pads only with zeros"},
                   {"c,in_channels,k,in,filter\n1,2,1,4,3", "c is given twice"},
                   {"type,c,k,in,filter\nConv2d,1,1,4,3", "conv2d needs an input of 2 sizes"}});
}

TEST(ForeignList, JsonLinesHaveAnEntryOnEachLine) {
  expect_same(
      "// Two.\n{\"m\":1,\"n\":2,\"k\":3}\r\n\r\n{\"workload\":\"gemm m=4 n=5 "
      "k=6\",\"count\":2}\r\n",
      "gemm m=1 n=2 k=3\ngemm m=4 n=5 k=6 count=2");
  expect_refusals({{"{\"m\":1,\"n\":2,\"k\":3}\n{\"m\":1}", "f:2: gemm needs the key n"},
                   {"{\"m\":1,\"n\":2,\"k\":3}\n{\"m\":", "f:2 is not valid JSON"}});
}

TEST(ForeignList, OnlyLabelsStandBesideAJsonList) {
  expect_same(R"({"name": "net", "workloads": ["gemm m=1 n=2 k=3"], "models": []})",
              "gemm m=1 n=2 k=3");
  expect_refusals(
      {{R"({"dtype": "f16", "workloads": ["gemm m=1 n=2 k=3"]})", "'dtype' cannot stand beside"}});
}

TEST(Benchdnn, TellsConvolutionsFromDeconvolutions) {
  for (const auto& [list, expected] :
       Cases{{"mb1ic8ih16oh12oc8kh4sh2ph0", "conv c=8 k=8 in=16x16 filter=4 stride=2 pad=0:10"},
             {"mb1ic4ih5oc4oh5kh3ph1\nmb1ic64ih28oc32oh56kh4sh2ph1",
              "deconv c=4 k=4 in=5x5 filter=3 pad=1\ndeconv c=64 k=32 in=28x28 filter=4 stride=2 "
              "pad=1"},
             {"--deconv mb1ic2iw5oc3ow10kw3sw2pw1 "
              "mb1ic2iw5oc3ow11kw2sw3\n--conv\nmb1ic2iw5oc3ow10kw3sw2pw1",
              "deconv c=2 k=3 in=5 filter=3 stride=2 pad=1:0\ndeconv c=2 k=3 in=5 filter=2 "
              "stride=3 pad=1:2\n"
              "conv c=2 k=3 in=5 filter=3 stride=2 pad=1:15"},
             {"--deconv\nmb1ic2iw5oc3ow15kw2sw3pw0\nmb1ic2iw5oc3kw4sw2pw1",
              "deconv c=2 k=3 in=5 filter=2 stride=3 output_pad=1\ndeconv c=2 k=3 in=5 filter=4 "
              "stride=2 pad=1"}})
    expect_same(list, expected);
  expect_refusals(
      {{"ic3ih224oc8oh112kh7sh2ph3\nic64ih28oc32oh56kh4sh2ph1", "f:1: this is no deconvolution"},
       {"--conv 2x3:3x4", "a descriptor for --matmul"}});
}

TEST(Benchdnn, OptionsHoldUntilTheyAreReset) {
  for (const auto& [list, expected] : Cases{
           {"--mode=P --mb=8 --dir=FWD_B --dt=bf16 --stag=abx "
            "--attr-post-ops=sum+relu\nic3iw8oc4kw3n\"a b*2\"\n"
            "--reset ic3iw8oc4kw3",
            "conv n=8 c=3 k=4 in=8 filter=3 dtype=bf16 layout=nchw epilogue=bias+add+relu count=2\n"
            "conv n=2 c=3 k=4 in=8 filter=3"},
           {"--dt=f16:f16:f32, \\\n  u8:s8:s32 --dir=FWD_D,FWD_I\nmb1ic3oc4",
            "gemm m=1 n=4 k=3 b=nk dtype=f16 out=f32\ngemm m=1 n=4 k=3 b=nk dtype=u8s8"},
           {"--cfg=u8s8u8 --attr-scales=src:common:0.5+wei:per_oc --wtag=ba --bia_dt=f32 2x3:3x4",
            "gemm m=2 n=4 k=3 b=nk dtype=u8s8 out=u8 quant=channel epilogue=bias"},
           {"--dt=s8 --stag=acb 5x2x3:1x3x4", "gemm m=2 n=4 k=3 batch=5 a=km dtype=s8s8 out=s8"}})
    expect_same(list, expected);
  expect_refusals({{"--dir=BWD_D\nic3iw8oc4kw3", "f:2: Hone has no workload for --dir=bwd_d"},
                   {"--dt=f64 2x3:3x4", "--dt=f64"},
                   {"--attr-post-ops=relu:0.5 2x3:3x4", "--attr-post-ops=relu:0.5"},
                   {"--stag=aBx16b ic3iw8oc4kw3", "--stag=abx16b"}});
}

TEST(Benchdnn, BatchReadsAFileBesideTheList) {
  const ScratchFolder folder;
  write_file(folder.path() / "shapes", "2x3:3x4\n");
  expect_same("--batch=shapes --dt=f16\n--batch=shapes",
              "gemm m=2 n=4 k=3\ngemm m=2 n=4 k=3 dtype=f16", folder.path() / "f");
  write_file(folder.path() / "loop", "--batch=loop\n");
  EXPECT_THAT(error_of([&] { parse_shape_list("--batch=loop", folder.path() / "f"); }),
              HasSubstr("included too deeply"));
  expect_refusals({{"--batch=absent", "f:1: --batch names absent"}});
}

}  // namespace
}  // namespace hone::test
