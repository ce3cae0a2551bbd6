#include "kernels/opencl/devices.h"

#include <map>
#include <set>

#include "base/clock.h"
#include "base/process.h"

namespace hone::opencl {
namespace {

constexpr double kListingSeconds = 30;
constexpr const char* kMark = "device";  // Drivers print things too.

// A driver that was built before its GPU was announced gives Arm's code name.
std::string product_named(const std::string& model) {
  static const std::map<std::string, std::string> products = {
      {"tmix", "G71"},   {"thex", "G72"},  {"tsix", "G51"},  {"tdvx", "G31"},  {"tnox", "G76"},
      {"tgox", "G52"},   {"ttrx", "G77"},  {"tnax", "G57"},  {"tbex", "G78"},  {"lbex", "G68"},
      {"tbax", "G78AE"}, {"todx", "G710"}, {"lodx", "G610"}, {"tgrx", "G510"}, {"tvax", "G310"},
      {"ttux", "G715"},  {"ltux", "G615"}, {"ttix", "G720"}, {"ltix", "G620"}};
  const auto found = products.find(to_lower(model));
  return found != products.end() ? found->second : model;
}

// It takes a name such as "G610". A Midgard's is a T and a number.
std::string generation_of(const std::string& model) {
  static const std::set<std::string> bifrost = {"G31", "G51", "G52", "G71", "G72", "G76"};
  if (model.starts_with('T') && parse_integer(model.substr(1))) return "midgard";
  return bifrost.contains(model.substr(0, model.find("AE"))) ? "bifrost" : "valhall";
}

}  // namespace

Target target_named(const std::string& device_name, bool is_gpu, int units) {
  Target target{.backend = BackendId::opencl,
                .model = join(split_words(printable(device_name, 150)), " "),
                .core = fmt::format("{}cu", units),
                .isa = is_gpu ? "gpu" : "cpu",
                .emulated = device_name.starts_with("Oclgrind"),
                .units = units};
  // "Mali-G610 r0p0", "Mali-G610 MC6 r0p0", "Mali-G715-Immortalis MC11", "Mali G52 (Panfrost)".
  if (target.model.starts_with("Mali-") || target.model.starts_with("Mali ")) {
    const std::string model =
        product_named(target.model.substr(5, target.model.find_first_of(" -", 5) - 5));
    target.model = "Mali-" + model;
    target.isa = generation_of(model);
  }
  return target;
}

bool is_mali(const Target& target) {
  return target.backend == BackendId::opencl && target.model.starts_with("Mali-");
}

std::string to_line(const Listing& listing) {
  const Target& target = listing.target;
  return fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}", kMark, listing.number, target.model,
                     target.isa, target.units, target.l2_bytes, listing.driver, listing.address);
}

std::vector<Listing> list_devices() {
  const Path helper = own_program("hone-opencl");
  if (!find_program(helper)) fail(ErrorKind::unavailable, "{} is missing", helper.string());
  const double deadline = steady_seconds() + kListingSeconds;
  const std::optional<Finished> asked = run_command({.arguments = {helper, "--devices"}},
                                                    [&] { return steady_seconds() < deadline; });
  if (!asked) fail(ErrorKind::unavailable, "the OpenCL driver hangs when asked for its devices");
  std::vector<Listing> listings;
  const std::vector<std::string> lines = split(trim(asked->output), '\n');
  for (const std::string& line : lines) {
    std::vector<std::string> fields = split(line, '\t');
    if (fields[0] != kMark) continue;
    fields.resize(8);
    const auto number = [&](size_t at) { return parse_integer(fields[at]).value_or(0); };
    listings.push_back({static_cast<int>(number(1)),
                        target_named(fields[2], fields[3] != "cpu", static_cast<int>(number(4))),
                        fields[6], fields[7]});
    listings.back().target.l2_bytes = number(5);
  }
  if (asked->exit.signal != 0)
    fail(ErrorKind::unavailable, "the OpenCL driver {}", asked->exit.describe());
  if (listings.empty()) fail(ErrorKind::unavailable, "{}", printable(lines.back(), 600));
  return listings;
}

}  // namespace hone::opencl
