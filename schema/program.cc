#include "schema/program.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "schema/compiler_options.h"
#include "schema/custom/definition.h"
#include "schema/workload_text.h"

namespace hone {
namespace {

using Json = nlohmann::json;

constexpr std::string_view kNameLetters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

using Files = std::map<std::string, std::string>;
using TextOf = std::function<std::string(const std::string&)>;

constexpr std::array<std::pair<const char*, std::vector<int64_t> TensorMap::*>, 6> kMapLists = {
    {{"sizes", &TensorMap::sizes},
     {"strides", &TensorMap::strides},
     {"box", &TensorMap::box},
     {"steps", &TensorMap::steps},
     {"lower", &TensorMap::lower},
     {"upper", &TensorMap::upper}}};

const custom::Definition* definition_in(const Program& program) {
  const Custom* kernel = program.workload.custom();
  return kernel == nullptr ? nullptr : kernel->definition.get();
}

// A coordinator writes two of these for each trial, and building a tree first takes ten times as
// long.
class JsonWriter {
 public:
  explicit JsonWriter(bool is_outline) : is_outline_(is_outline) { text_.reserve(4096); }

  std::string of(const Program& program) && {
    begin(program);
    Files verify = {{"workload", to_text(program.workload)}};
    if (const custom::Definition* definition = definition_in(program))
      verify["definition"] = is_outline_ ? definition->id : definition->text;
    field("verify", verify);
    if (!program.vendor.empty()) field("vendor", program.vendor);
    if (!program.trusted.empty()) {
      text_ += R"(,"trusted":)";
      begin(program.trusted[0]);
      text_ += '}';
    }
    return std::move(text_ += '}');
  }

 private:
  // All but the workload and the closing brace.
  void begin(const Program& program) {
    put(R"({{"version":{},"backend":"{}","code":{{"kind":"source","main_file":)", program.version(),
        name(program.backend));
    value(program.code.main_file);
    field("files", is_outline_ ? *program.code.files.digests() : program.code.files.texts());
    field("constants", program.code.constants);
    field("features", program.code.features);
    if (!program.code.options.empty()) field("options", program.code.options);
    text_ += '}';
    field("buffers", program.buffers);
    field("pack", program.pack);
    field("run", program.run);
  }

  template <class... Values>
  void put(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
  }
  template <class Value>
  void field(const char* key, const Value& content) {
    text_.append(",\"").append(key).append("\":");
    value(content);
  }

  void value(const std::string& text) {
    const auto is_plain = [](char letter) {
      return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
    };
    if (std::ranges::all_of(text, is_plain)) {
      text_.append(1, '"').append(text).append(1, '"');
    } else {
      text_ += Json(text).dump();
    }
  }
  void value(int64_t number) { text_ += fmt::format_int(number).c_str(); }
  void value(const std::vector<double>& numbers) { text_ += Json(numbers).dump(); }
  void value(const Constant& constant) {
    std::visit([this](const auto& each) { this->value(each); }, constant);
  }
  void value(const Buffer& buffer) {
    put(R"({{"role":"{}")", name(buffer.role));
    field("name", buffer.name);
    field("bytes", buffer.bytes);
    if (buffer.stride != 0) field("stride", buffer.stride);
    text_ += '}';
  }
  void value(const Literal& literal) {
    put(R"({{"position":{},"bytes":{},"bits":{},"local":{}}})", literal.position, literal.bytes,
        literal.bits, literal.is_local);
  }
  void value(const TensorMap& map) {
    put(R"({{"position":{},"offset":{},"tf32":{})", map.position, map.offset, map.rounds_to_tf32);
    for (const auto& [key, list] : kMapLists) field(key, map.*list);
    text_ += '}';
  }
  void value(const Launch& launch) {
    put(R"({{"shared_bytes":{})", launch.shared_bytes);
    field("entry", launch.entry);
    field("arguments", launch.arguments);
    field("grid", launch.grid);
    field("group", launch.group);
    if (launch.slice != 0) field("slice", launch.slice);
    if (!launch.literals.empty()) field("literals", launch.literals);
    if (!launch.symbols.empty()) field("symbols", launch.symbols);
    if (!launch.tensor_maps.empty()) field("tensor_maps", launch.tensor_maps);
    if (launch.ends_in_image) text_ += R"(,"ends_in_image":true)";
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

  bool is_outline_;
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

Code parse_code(const Json& json, BackendId backend, const TextOf& text_of) {
  if (json.at("kind") != "source") reject("the Program's code is not of the kind 'source'");
  Code code;
  json.at("main_file").get_to(code.main_file);
  for (auto& [path, text] : json.at("files").get_to(code.files.edit())) {
    check_file_name(path);
    text = text_of(text);
  }
  if (!code.files.texts().contains(code.main_file)) reject("the Program lacks its main file");
  for (const auto& [key, value] : json.at("constants").items()) {
    code.constants[identifier(key)] =
        value.is_array() ? Constant(value.get<std::vector<double>>()) : Constant(integer(value));
  }
  for (const Json& feature : json.at("features")) code.features.push_back(identifier(feature));
  code.options = json.value("options", code.options);
  for (const std::string& option : code.options) {
    if (!is_allowed_option(backend, option))
      reject("the Program has the compiler option '{}'", printable(option));
  }
  return code;
}

Literal parse_literal(const Json& json) {
  const Literal literal{integer(json.at("position")), integer(json.at("bytes")),
                        integer(json.at("bits")), json.at("local")};
  if (literal.bytes < 1 || (!literal.is_local && literal.bytes > 8))
    reject("the Program passes a value of {} bytes", literal.bytes);
  return literal;
}

TensorMap parse_tensor_map(const Json& json) {
  TensorMap map{integer(json.at("position")), integer(json.at("offset")), json.at("tf32")};
  for (const auto& [key, list] : kMapLists) map.*list = integers(json.at(key));
  return map;
}

std::vector<Launch> parse_launches(const Json& json, const std::vector<Buffer>& buffers) {
  std::vector<Launch> launches;
  for (const Json& item : json) {
    launches.push_back({identifier(item.at("entry")), item.at("arguments"),
                        integers(item.at("grid")), integers(item.at("group")),
                        integer(item.at("shared_bytes")),
                        item.contains("slice") ? integer(item.at("slice")) : 0});
    Launch& launch = launches.back();
    if (launch.slice < 0) reject("the Program has a slice of negative size");
    for (const Json& literal : item.value("literals", Json::array()))
      launch.literals.push_back(parse_literal(literal));
    for (const Json& map : item.value("tensor_maps", Json::array()))
      launch.tensor_maps.push_back(parse_tensor_map(map));
    launch.ends_in_image = item.value("ends_in_image", false);
    launch.symbols = item.value("symbols", launch.symbols);
    const auto require_buffer = [&](const std::string& name) {
      if (std::ranges::count(buffers, name, &Buffer::name) == 0)
        reject("the Program passes an unknown buffer '{}'", printable(name));
    };
    std::ranges::for_each(launch.symbols, require_buffer);
    for (const std::string& argument : launch.arguments) {
      if (!argument.empty()) require_buffer(argument);
    }
  }
  return launches;
}

Program parse_kernel(const Json& json, const Workload& workload, const TextOf& text_of) {
  Program program{
      .backend = parse_enum<BackendId>("backend", json.at("backend").get<std::string>()),
      .workload = workload,
      .vendor = json.value("vendor", "")};
  program.code = parse_code(json.at("code"), program.backend, text_of);
  for (const Json& item : json.at("buffers")) {
    program.buffers.push_back(
        {identifier(item.at("name")), parse_role(item.at("role").get<std::string>()),
         integer(item.at("bytes")), item.contains("stride") ? integer(item.at("stride")) : 0});
    if (program.buffers.back().bytes < 0 || program.buffers.back().stride < 0)
      reject("the Program has a buffer of negative size");
  }
  program.pack = parse_launches(json.at("pack"), program.buffers);
  program.run = parse_launches(json.at("run"), program.buffers);
  return program;
}

Workload parse_verify(const Json& json, const TextOf& text_of) {
  Workload named = parse_workload(json.at("workload").get<std::string>());
  if (!json.contains("definition")) return named;
  Workload defined = custom::define_kernel(text_of(json.at("definition")));
  if (defined != named) reject("the Program's definition is not that of its workload");
  return defined;
}

// Each file goes in once, where it is first included, and is then empty in `files`. An #include of
// another file is left to the compiler.
void append_file(const std::string& path, std::map<std::string, std::string>& files,
                 std::string& text) {
  const std::string file = std::exchange(files[path], "");
  if (file.empty()) return;
  text += fmt::format("#line 1 \"{}\"\n", path);
  int number = 1;
  for (const std::string& line : split(file, '\n')) {
    ++number;
    if (line.starts_with("#include \"") && files.contains(split(line, '"')[1])) {
      append_file(split(line, '"')[1], files, text);
      text += fmt::format("#line {} \"{}\"\n", number, path);
    } else {
      text += (line == "#pragma once" ? "" : line) + "\n";
    }
  }
}

}  // namespace

const Literal* Launch::literal_at(size_t position) const {
  const auto found =
      std::ranges::find(literals, static_cast<int64_t>(position), &Literal::position);
  return found == literals.end() ? nullptr : &*found;
}

int64_t Launch::group_threads() const {
  return std::accumulate(group.begin(), group.end(), int64_t{1}, std::multiplies());
}

std::string Program::id() const { return digest(outline_of(*this)); }

int Program::version() const {
  const auto has_maps = [](const Launch& launch) {
    return !launch.tensor_maps.empty() || launch.ends_in_image;
  };
  if (workload.has_ranges() || std::ranges::any_of(run, has_maps) ||
      code.constants.contains("WHOLE_LISTS"))
    return 3;
  const auto has_tasks = [](const Launch& launch) { return !launch.grid.empty(); };
  return is_host(backend) && std::ranges::any_of(run, has_tasks) ? 2 : 1;
}

int64_t Program::bytes(Role role) const {
  for (const Buffer& buffer : buffers) {
    if (buffer.role == role) return buffer.bytes;
  }
  return 0;
}

std::vector<Buffer> Program::symbols() const {
  std::vector<Buffer> named;
  for (const Launch& launch : run) {
    for (const std::string& symbol : launch.symbols)
      named.push_back(*std::ranges::find(buffers, symbol, &Buffer::name));
  }
  return named;
}

std::string to_json_text(const Program& program) { return JsonWriter(false).of(program); }

std::string outline_of(const Program& program) { return JsonWriter(true).of(program); }

void for_each_text(const Program& program,
                   const std::function<void(const std::string&, std::string_view)>& visit) {
  if (!program.trusted.empty()) for_each_text(program.trusted[0], visit);
  const auto digests = program.code.files.digests();
  auto next = digests->begin();
  for (const auto& [path, text] : program.code.files.texts()) visit((next++)->second, text);
  if (const custom::Definition* definition = definition_in(program))
    visit(definition->id, definition->text);
}

Program parse_program(std::string_view text) {
  return parse_outline(text, [](const std::string& itself) { return itself; });
}

Program parse_outline(std::string_view outline, const TextOf& text_of) try {
  const Json json = Json::parse(outline);
  if (const int64_t version = integer(json.at("version"));
      version < 1 || version > kProgramVersion) {
    reject("the Program has version {}, but this release runs versions up to {}", version,
           kProgramVersion);
  }
  Program program = parse_kernel(json, parse_verify(json.at("verify"), text_of), text_of);
  if (json.contains("trusted"))
    program.trusted.push_back(parse_kernel(json.at("trusted"), program.workload, text_of));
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
    } else if (code.constants.contains("WHOLE_LISTS")) {
      text += fmt::format("#define {} {:.0f}\n", key, fmt::join(std::get<1>(value), ", "));
    } else {
      text += fmt::format("#define {} {:#.17g}\n", key, fmt::join(std::get<1>(value), ", "));
    }
  }
  return text;
}

std::string flattened(const Code& code) {
  std::map<std::string, std::string> files = code.files.texts();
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
