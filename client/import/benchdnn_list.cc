#include "client/import/benchdnn_list.h"

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/plain_text.h"
#include "client/import/benchdnn_options.h"
#include "client/import/lines.h"
#include "client/import/shape_list.h"

namespace hone {
namespace {

constexpr size_t kMostDepth = 16;
constexpr size_t kMostFiles = 4096;
constexpr size_t kMostWorkloads = 2'000'000;  // One file of descriptors alone cannot hold as many.

// A backslash at the end of a line continues it. After a comma, it continues the same option.
std::vector<Line> joined_lines(std::string_view text) {
  std::vector<Line> lines;
  bool continues = false;
  for (const Line& line : filled_lines(text)) {
    if (!continues) lines.push_back({line.number, ""});
    std::string& joined = lines.back().text;
    if (!joined.ends_with(',') || line.text.starts_with("--")) joined += ' ';
    continues = line.text.ends_with('\\');
    joined += trim(std::string_view(line.text).substr(0, line.text.size() - (continues ? 1 : 0)));
  }
  return lines;
}

bool is_whole_descriptor(const std::string& word) {
  const std::string lower = to_lower(word);
  return is_benchdnn(word) &&
         (std::isdigit(static_cast<unsigned char>(word[0])) != 0 ||
          (lower.find("ic") != std::string::npos && lower.find("oc") != std::string::npos));
}

// Returns a line's options and descriptors. A descriptor may have spaces, in its name or elsewhere.
std::vector<std::string> items_of(const std::string& line) {
  std::vector<std::string> items;
  bool is_quoted = false;
  for (const std::string& word : split_words(line)) {
    const bool starts_item =
        items.empty() ||
        (!is_quoted && (word.starts_with("--") || items.back().starts_with("--") ||
                        (is_whole_descriptor(word) && is_whole_descriptor(items.back()))));
    if (starts_item) {
      items.push_back(word);
    } else {
      items.back() += " " + word;
    }
    if (std::ranges::count(word, '"') % 2 != 0) is_quoted = !is_quoted;
  }
  return items;
}

// benchdnn's command line names the driver, so most lists do not. A list is then one of
// convolutions, unless it has a descriptor that only a deconvolution fits.
class Reader {
 public:
  explicit Reader(bool assumes_deconv) : assumes_deconv_(assumes_deconv) {}

  void read(std::string_view text, const std::string& origin, size_t depth = 0) {
    for (const Line& line : joined_lines(text)) try {
        for (const std::string& item : items_of(line.text)) {
          if (must_assume_deconv_) return;
          item.starts_with("--") ? read_option(item.substr(2), origin, depth)
                                 : read_descriptor(item);
        }
      } catch (const Error& error) {
        reject("{}:{}: {}", origin, line.number, error.what());
      }
  }

  // If this is set, reading has stopped, and the list must be read again on that assumption.
  bool must_assume_deconv() const { return must_assume_deconv_; }
  std::vector<CountedWorkload> workloads() && { return std::move(workloads_); }

 private:
  void read_option(const std::string& option, const Path& origin, size_t depth) {
    const size_t equals = option.find('=');
    const std::string name = to_lower(option.substr(0, equals));
    const std::string value = equals == std::string::npos ? "" : option.substr(equals + 1);
    if (name == "conv" || name == "deconv" || name == "ip" || name == "matmul") {
      driver_ = name;
    } else if (name == "reset") {
      options_ = {};
    } else if (name == "batch") {
      read_batch(origin.parent_path() / value, depth + 1);
    } else {
      options_.set(name, value);
    }
  }

  void read_batch(const Path& file, size_t depth) {
    if (depth > kMostDepth || ++files_ > kMostFiles)
      reject("{} is included too deeply or too often", printable(file.string(), 200));
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(file, ignored))
      reject("--batch names {}, and there is no such file", printable(file.string(), 200));
    read(plain_text(read_file(file, kMaxShapeListBytes), file), file, depth);
  }

  void read_descriptor(const std::string& text) {
    const BenchdnnDescriptor descriptor(text);
    const bool has_filter = descriptor.has_filter();
    const std::string fitting = has_filter ? "conv" : descriptor.is_matmul() ? "matmul" : "ip";
    if (!driver_.empty() && !driver_.ends_with(fitting))
      reject("this is a descriptor for --{}, but it follows --{}", fitting, driver_);
    if (driver_.empty() && has_filter) {
      const auto [as_conv, as_deconv] = descriptor.plausible();
      if (assumes_deconv_ && !as_deconv)
        reject(
            "this is no deconvolution, but another line is one; put --conv or --deconv above each");
      must_assume_deconv_ = !assumes_deconv_ && as_deconv && !as_conv;
      if (must_assume_deconv_) return;
    }
    const bool transposed = driver_.empty() ? assumes_deconv_ : driver_ == "deconv";
    for (Workload& workload : options_.workloads(descriptor, transposed))
      workloads_.push_back({std::move(workload), descriptor.count()});
    if (workloads_.size() > kMostWorkloads)
      reject("the list has over {} workloads", kMostWorkloads);
  }

  bool assumes_deconv_;
  bool must_assume_deconv_ = false;
  std::string driver_;
  BenchdnnOptions options_;
  size_t files_ = 0;
  std::vector<CountedWorkload> workloads_;
};

}  // namespace

std::vector<CountedWorkload> parse_benchdnn_list(std::string_view text, const std::string& origin) {
  Reader reader(false);
  reader.read(text, origin);
  if (reader.must_assume_deconv()) {
    reader = Reader(true);
    reader.read(text, origin);
  }
  return std::move(reader).workloads();
}

}  // namespace hone
