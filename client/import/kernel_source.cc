#include "client/import/kernel_source.h"

#include <algorithm>

#include "base/plain_text.h"
#include "schema/custom/definition.h"

namespace hone {
namespace {

namespace fs = std::filesystem;

constexpr size_t kMostIncludeDepth = 64;

// Gives what follows "#word", or nothing for any other line.
std::optional<std::string_view> directive(std::string_view line, std::string_view word) {
  if (!(line = trim(line)).starts_with('#') || !(line = trim(line.substr(1))).starts_with(word))
    return std::nullopt;
  return trim(line.substr(word.size()));
}

// Tells whether a comment is open behind the line.
bool ends_in_comment(std::string_view line, bool open) {
  bool quoted = false;
  for (size_t at = 0; at < line.size(); ++at) {
    const std::string_view two = line.substr(at, 2);
    if (!open && line[at] == '"') quoted = !quoted;
    if (quoted) {
      at += line[at] == '\\' ? 1 : 0;
    } else if (!open && two == "//") {
      break;
    } else if (two == (open ? "*/" : "/*")) {
      open = !open;
      ++at;
    }
  }
  return open;
}

class Inliner {
 public:
  explicit Inliner(const std::vector<Path>& folders) : folders_(folders) {}

  void add(const Path& file) {
    const std::string content = plain_text(read_file(file, custom::kMostDefinitionBytes), file);
    if (content.find('\0') != std::string::npos)
      reject("{} is not a text file, or is UTF-16 without a byte-order mark", file.string());
    // Its guard would have made it empty.
    if (std::ranges::count(open_, fs::canonical(file)) > 0) return;
    if (open_.size() >= kMostIncludeDepth || text_.size() > custom::kMostDefinitionBytes)
      reject("{} is included too deeply or too often", file.string());
    open_.push_back(fs::canonical(file));
    const std::vector<std::string> lines = split(content, '\n');
    const auto is_once = [](const std::string& line) {
      return directive(line, "pragma").value_or("").starts_with("once");
    };
    const bool has_once = std::ranges::any_of(lines, is_once);
    if (has_once) text_ += fmt::format("#ifndef HONE_{0}\n#define HONE_{0}\n", digest(content));
    mark(file, 1);
    bool in_comment = false;
    for (size_t number = 0; number < lines.size(); ++number) {
      const std::string& line = lines[number];
      const std::optional<Path> header = in_comment ? std::nullopt : header_of(line, file);
      in_comment = ends_in_comment(line, in_comment);
      if (header) {
        add(*header);
        mark(file, number + (in_comment ? 1 : 2));
        if (in_comment) text_ += "/*\n";
      } else {
        text_ += (is_once(line) && !in_comment ? "" : line) + "\n";
      }
    }
    if (has_once) text_ += "#endif\n";
    open_.pop_back();
  }

  const std::string& text() const { return text_; }

 private:
  void mark(const Path& file, size_t line) {
    std::string name = printable(file.filename().string(), 200);
    std::erase_if(name,
                  [](char letter) { return letter == '"' || letter == '\\' || letter < ' '; });
    text_ += fmt::format("#line {} \"{}\"\n", line, name);
  }

  // The result is empty for another line, and for a header that is left to the worker's compiler.
  std::optional<Path> header_of(std::string_view line, const Path& includer) const {
    const std::string_view rest = directive(line, "include").value_or("");
    const size_t end = rest.find_first_of("\">", 1);
    if (end == std::string_view::npos || (rest[0] != '"' && rest[0] != '<')) return std::nullopt;
    std::vector<Path> folders = folders_;
    if (rest[0] == '"') folders.insert(folders.begin(), includer.parent_path());
    for (const Path& folder : folders) {
      std::error_code ignored;
      if (Path path = folder / rest.substr(1, end - 1); fs::is_regular_file(path, ignored))
        return path;
    }
    return std::nullopt;
  }

  const std::vector<Path>& folders_;
  std::vector<Path> open_;
  std::string text_;
};

}  // namespace

std::string source_with_headers(const Path& file, const std::vector<Path>& folders) {
  Inliner inliner(folders);
  inliner.add(file);
  return inliner.text();
}

}  // namespace hone
