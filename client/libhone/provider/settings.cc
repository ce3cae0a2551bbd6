#include "client/libhone/provider/settings.h"

#include "base/times.h"
#include "kernels/runtime/discovery.h"

namespace hone::provider {
namespace {

enum class Option { source, time, threads, dim, isa, max_error, plain_sums, race, verbose };
constexpr auto names_of(Option) {
  return words("source", "time", "threads", "dim", "isa", "max_error", "plain_sums", "race",
               "verbose");
}

}  // namespace

Settings::Settings(const std::map<std::string, std::string>& options) {
  std::string shared = "dim=auto mapped=1";
  for (const auto& [key, value] : options) {
    switch (parse_enum<Option>("option", key)) {
      case Option::source: source = std::filesystem::absolute(value); break;
      case Option::time: seconds = value == "0" ? 0 : parse_duration(value, "time"); break;
      case Option::race: races = parse_switch(key, value); break;
      case Option::verbose: is_verbose = parse_switch(key, value); break;
      case Option::dim:
        for (const std::string& size : split_words(value)) shared += " dim=" + size;
        break;
      default:
        if (split_words(value).size() != 1)
          reject("{}='{}' is not one word", key, printable(value));
        shared += fmt::format(" {}={}", key, value);
    }
  }
  model = parse_model_request(shared);
  // ONNX Runtime takes any number of threads, and by default one for each core.
  const int cores = local_targets()[0].threads;
  int& count = model.request.choice.threads;
  count = count == 0 ? cores : std::min(count, cores);
  if (seconds > 0 && source.empty())
    reject("time needs a source, which is the database to tune in");
  if (seconds == 0 && !source.empty() && !std::filesystem::exists(source))
    reject("{} does not exist; with a time, it would be made", source.string());
}

}  // namespace hone::provider
