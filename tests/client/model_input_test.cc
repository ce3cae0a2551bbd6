// What a model may read, and the sizes that the command line gives it.
#include "client/commands/options.h"
#include "tests/support/models.h"
#include "tests/support/support.h"

namespace hone::test {
namespace {

class ExternalWeights : public testing::Test {
 protected:
  void write(const Path& file) const {
    write_file(root_.path() / file, std::string("\0\0\x40\x40", 4));
  }

  void link(const Path& name, const Path& target) const {
    std::filesystem::create_directories((root_.path() / name).parent_path());
    std::filesystem::create_symlink(target, root_.path() / name);
  }

  Values weights(const Path& folder, const std::string& location) const {
    Initializers held = {{"w", {{1, 1}, {}, Element::f32, location}}};
    const Model model =
        import_model(onnx_model("(float[1,1] x) => (float y) { y = MatMul(x, w) }", held),
                     root_.path() / folder / "m.onnx", {});
    return model.layers.at(0).operands.at(Role::weights).data();
  }

  ScratchFolder root_;
};

TEST_F(ExternalWeights, ALinkOutOfTheModelsFolderIsRefused) {
  write("model2/private");
  write("blobs/private");
  link("model/file", "../model2/private");
  link("model/folder", "../model2");
  link("model/chain", "file");
  link("model/blob", "../blobs/private");
  for (const char* location : {"file", "folder/private", "chain", "blob"})
    EXPECT_THAT(error_of([&] { weights("model", location); }), HasSubstr("is a link to"))
        << location;
  link("repo/blobs", "../blobs");
  link("repo/snapshots/main/w", "../../blobs/private");
  EXPECT_THAT(error_of([&] { weights("repo/snapshots/main", "w"); }), HasSubstr("is a link to"));
}

TEST_F(ExternalWeights, LinksWithinTheFolderOrAHuggingFaceCacheAreFollowed) {
  write("model/data/w");
  link("model/w", "data/w");
  link("alias", "model");
  EXPECT_THAT(weights("alias", "w"), ElementsAre(3));
  write("models--a--b/blobs/0123");
  link("models--a--b/snapshots/abcd/w", "../../blobs/0123");
  link("models--a--b/snapshots/abcd/onnx/w", "../../../blobs/0123");
  EXPECT_THAT(weights("models--a--b/snapshots/abcd", "w"), ElementsAre(3));
  EXPECT_THAT(weights("models--a--b/snapshots/abcd/onnx", "w"), ElementsAre(3));
}

TEST(ModelSizes, ANameCannotHaveTwoValues) {
  ModelOptions options;
  add_size("rows=4", options);
  add_size("rows=4", options);
  EXPECT_EQ(error_of([&] { add_size("rows=5", options); }),
            "--dim gives rows two different values");
  add_input_shape("x=2x1", options);
  EXPECT_EQ(error_of([&] { add_input_shape("x=3x1", options); }),
            "--input-shape gives x two different values");
  Initializers held = {{"w", {{1, 1}}}};
  const std::string model = onnx_model("(float[rows,1] x) => (float y) { y = MatMul(x, w) }", held);
  EXPECT_THAT(error_of([&] { import_model(model, "m.onnx", options); }),
              HasSubstr("--dim gives rows as 4, but --input-shape gives it as 2 in the input 'x'"));
}

}  // namespace
}  // namespace hone::test
