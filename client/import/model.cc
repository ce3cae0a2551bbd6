#include "client/import/model.h"

#include <fstream>

namespace hone {

// Every writer starts with the version of the format, which is field 1 and a number.
bool is_model(const Path& file) {
  std::error_code ignored;
  return to_lower(file.extension().string()) == ".onnx" ||
         (std::filesystem::is_regular_file(file, ignored) && std::ifstream(file).get() == 8);
}

Model import_model(std::string_view bytes, const Path& file, const ModelOptions& options) {
  const std::shared_ptr<const graph::Graph> graph =
      read_onnx(std::string(bytes), file, options.input_sizes());
  return {graph::find_layers(*graph, options.layout.value_or(Layout::nchw), options.dtype),
          file.string(), graph->notes(), graph};
}

}  // namespace hone
