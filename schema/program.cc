#include "schema/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "schema/workload_text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

using Files = std::map<std::string, std::string>;

// A coordinator writes two of these for each trial, and building a tree first takes ten times as
// long.
class JsonWriter {
 public:
  std::string of(const Program& program, const Files& files) && {
    put(R"({{"version":{},"backend":"{}","code":{{"kind":"source","main_file":)", kProgramVersion,
        name(program.backend));
    value(program.code.main_file);
    field("files", files);
    field("constants", program.code.constants);
    field("features", program.code.features);
    text_ += '}';
    field("buffers", program.buffers);
    field("pack", program.pack);
    field("run", program.run);
    field("verify", Files{{"workload", to_text(program.workload)}});
    if (!program.vendor.empty()) field("vendor", program.vendor);
    return std::move(text_ += '}');
  }

 private:
  template <class... Values>
  void put(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
  }
  template <class Value>
  void field(const char* key, const Value& content) {
    put(R"(,"{}":)", key);
    value(content);
  }

  void value(const std::string& text) {
    const auto is_plain = [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    if (std::ranges::all_of(text, is_plain)) return put(R"("{}")", text);
    text_ += Json(text).dump();
  }
  void value(std::integral auto number) { put("{}", number); }
  void value(double number) { text_ += Json(number).dump(); }
  void value(const Constant& constant) {
    std::visit([this](const auto& each) { this->value(each); }, constant);
  }
  void value(const Buffer& buffer) {
    put(R"({{"role":"{}")", name(buffer.role));
    field("name", buffer.name);
    field("bytes", buffer.bytes);
    text_ += '}';
  }
  void value(const Launch& launch) {
    put(R"({{"shared_bytes":{})", launch.shared_bytes);
    field("entry", launch.entry);
    field("arguments", launch.arguments);
    field("grid", launch.grid);
    field("group", launch.group);
    if (launch.slice != 0) field("slice", launch.slice);
    text_ += '}';
  }
  template <class Value>
  void value(const std::pair<const std::string, Value>& member) {
    value(member.first);
    text_ += ':';
    value(member.second);
  }
  template <std::ranges::range Values>
  void value(const Values& values) {
    constexpr bool kIsObject = requires { typename Values::mapped_type; };
    text_ += kIsObject ? '{' : '[';
    for (const auto& each : values) {
      if (&each != &*values.begin()) text_ += ',';
      value(each);
    }
    text_ += kIsObject ? '}' : ']';
  }

  std::string text_;
};

std::string identifier(const std::string& text) {
  if (!is_identifier(text)) reject("the Program has a bad name '{}'", printable(text));
  return text;
}

// The library would round a fraction, and wrap what is too large.
int64_t integer(const Json& json) {
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX))
    reject("the Program needs an integer where it has {}", json.is_number() ? json.dump() : "none");
  return json;
}

std::vector<int64_t> integers(const Json& json) {
  std::vector<int64_t> numbers;
  for (const Json& each : json.get_ref<const Json::array_t&>()) numbers.push_back(integer(each));
  return numbers;
}

void check_file_name(const std::string& path) {
  for (const std::string& part : split(path, '/')) {
    const std::vector<std::string> pieces = split(part, '.');
    if (!std::all_of(pieces.begin(), pieces.end(), is_identifier)) {
      reject("the Program has a bad file name '{}'", printable(path));
    }
  }
}

Code parse_code(const Json& json) {
  if (json.at("kind") != "source") reject("the Program's code is not of the kind 'source'");
  Code code;
  json.at("main_file").get_to(code.main_file);
  json.at("files").get_to(code.files);
  for (const auto& [path, text] : code.files) check_file_name(path);
  if (!code.files.contains(code.main_file)) reject("the Program lacks its main file");
  for (const auto& [key, value] : json.at("constants").items()) {
    code.constants[identifier(key)] =
        value.is_array() ? Constant(value.get<std::vector<double>>()) : Constant(integer(value));
  }
  for (const Json& feature : json.at("features")) code.features.push_back(identifier(feature));
  return code;
}

std::vector<Launch> parse_launches(const Json& json, const std::vector<Buffer>& buffers) {
  std::vector<Launch> launches;
  for (const Json& item : json) {
    launches.push_back({identifier(item.at("entry")), item.at("arguments"),
                        integers(item.at("grid")), integers(item.at("group")),
                        integer(item.at("shared_bytes")),
                        item.contains("slice") ? integer(item.at("slice")) : 0});
    if (launches.back().slice < 0) reject("the Program has a slice of negative size");
    for (const std::string& argument : launches.back().arguments) {
      const auto named = [&](const Buffer& buffer) { return buffer.name == argument; };
      if (!argument.empty() && std::none_of(buffers.begin(), buffers.end(), named)) {
        reject("the Program passes an unknown buffer '{}'", printable(argument));
      }
    }
  }
  return launches;
}

// Each file goes in once, where it is first included, and leaves `files`.
void append_file(const std::string& path, std::map<std::string, std::string>& files,
                 std::string& text) {
  const auto file = files.extract(path);
  if (!file) return;
  text += fmt::format("#line 1 \"{}\"\n", path);
  int number = 1;
  for (const std::string& line : split(file.mapped(), '\n')) {
    ++number;
    if (line.starts_with("#include \"")) {
      append_file(split(line, '"')[1], files, text);
      text += fmt::format("#line {} \"{}\"\n", number, path);
    } else {
      text += (line == "#pragma once" ? "" : line) + "\n";
    }
  }
}

}  // namespace

std::string Program::id() const { return digest(outline_of(*this)); }

int64_t Program::bytes(Role role) const {
  for (const Buffer& buffer : buffers) {
    if (buffer.role == role) return buffer.bytes;
  }
  return 0;
}

std::string to_json_text(const Program& program) {
  return JsonWriter().of(program, program.code.files);
}

std::string outline_of(const Program& program) {
  Files digests;
  for (const auto& [path, text] : program.code.files) digests[path] = digest(text);
  return JsonWriter().of(program, digests);
}

Program parse_outline(std::string_view outline,
                      const std::function<std::string(const std::string&)>& text_of) {
  Program program = parse_program(outline);
  for (auto& [path, text] : program.code.files) text = text_of(text);
  return program;
}

Program parse_program(std::string_view text) try {
  const Json json = Json::parse(text);
  if (const int64_t version = integer(json.at("version")); version != kProgramVersion) {
    reject("the Program has version {}, but this release runs version {}", version,
           kProgramVersion);
  }
  Program program;
  program.backend = parse_enum<Backend>("backend", json.at("backend").get<std::string>());
  program.vendor = json.value("vendor", "");
  program.code = parse_code(json.at("code"));
  for (const Json& item : json.at("buffers")) {
    program.buffers.push_back({identifier(item.at("name")),
                               parse_enum<Role>("role", item.at("role").get<std::string>()),
                               integer(item.at("bytes"))});
    if (program.buffers.back().bytes < 0) reject("the Program has a buffer of negative size");
  }
  program.pack = parse_launches(json.at("pack"), program.buffers);
  program.run = parse_launches(json.at("run"), program.buffers);
  program.workload = parse_workload(json.at("verify").at("workload").get<std::string>());
  return program;
} catch (const Json::exception& error) {
  reject("the Program is malformed: {}", printable(error.what(), 200));
}

std::string constants_header(const Code& code) {
  std::string text =
      "// The shape and the config that this kernel is specialised for.\n#pragma once\n";
  for (const auto& [key, value] : code.constants) {
    if (const auto* number = std::get_if<int64_t>(&value)) {
      text += fmt::format("#define {} {}{}\n", key, *number,
                          code.constants.contains("NARROW_INDEX") ? "" : "L");
    } else {
      text += fmt::format("#define {} {:#.17g}\n", key, fmt::join(std::get<1>(value), ", "));
    }
  }
  return text;
}

std::string flattened(const Code& code) {
  std::map<std::string, std::string> files = code.files;
  files["constants.h"] = constants_header(code);
  std::string text;
  append_file(code.main_file, files, text);
  return text;
}

bool is_identifier(std::string_view text) {
  return !text.empty() && (text[0] < '0' || text[0] > '9') &&
         text.find_first_not_of(kNameLetters) == std::string_view::npos;
}

}  // namespace hone
