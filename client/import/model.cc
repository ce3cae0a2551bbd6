#include "client/import/model.h"

#include <fstream>

#include "graph/ranges/ranged_layers.h"

namespace hone {

// Every writer starts with the version of the format, which is field 1 and a number.
bool is_model(const Path& file) {
  std::error_code ignored;
  return to_lower(file.extension().string()) == ".onnx" ||
         (std::filesystem::is_regular_file(file, ignored) && std::ifstream(file).get() == 8);
}

Model import_model(std::string_view bytes, const Path& file, const ModelOptions& options) {
  const graph::GraphAt reader = onnx_reader(FileBytes(std::string(bytes)), file, options);
  const graph::LayerForm form{options.layout.value_or(Layout::nchw), options.dtype,
                              options.is_for_gpu};
  std::shared_ptr<const graph::Graph> graph = reader(largest_sizes(options.ranges));
  if (options.ranges.empty())
    return {graph::find_layers(*graph, form), file.string(), graph->notes(), graph};
  try {
    const graph::Samples samples(options.ranges, reader);
    graph = samples.graphs[0];
    return {graph::find_layers(samples, form), file.string(), graph->notes(), graph};
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", file.string(), error.what());
  }
}

}  // namespace hone
