#include "client/libhone/request.h"

#include <charconv>
#include <set>

#include "kernels/lookup/lookup.h"

namespace hone {
namespace {

enum class Key { target, isa, threads, device, cache, max_error, family, plain_sums, require };
constexpr auto names_of(Key) {
  return words("target", "isa", "threads", "device", "cache", "max_error", "family", "plain_sums",
               "require");
}

int whole_number(Key key, const std::string& text, int least, int most) {
  const int64_t number = parse_integer(text).value_or(least - 1);
  if (number < least || number > most)
    reject("{}={} is not a whole number from {} to {}", name(key), text, least, most);
  return static_cast<int>(number);
}

double error_bound(const std::string& text) {
  double bound = 0;
  const auto [rest, error] = std::from_chars(text.data(), text.data() + text.size(), bound);
  if (error != std::errc() || *rest != '\0') reject("max_error={} is not a number", text);
  validate_max_error(bound);
  return bound;
}

}  // namespace

bool parse_switch(std::string_view option, const std::string& value) {
  const bool is_on = value == "1" || to_lower(value) == "true";
  if (!is_on && value != "0" && to_lower(value) != "false")
    reject("{}={} is not 1, 0, true or false", option, printable(value));
  return is_on;
}

Request parse_request(std::string_view options, BackendId usual) {
  Request request{.choice = {name(usual)}};
  std::set<Key> seen;
  bool plain_sums = false;
  for (std::string word : split_words(options)) {
    if (word == kPlainSums) word += "=1";
    const size_t equals = word.find('=');
    if (equals == std::string::npos || equals + 1 == word.size())
      reject("the option '{}' is not of the form KEY=VALUE", printable(word));
    const Key key = parse_enum<Key>("option", word.substr(0, equals));
    const std::string value = printable(word.substr(equals + 1), 200);
    if (!seen.insert(key).second) reject("the option {} is given twice", name(key));
    switch (key) {
      case Key::target: request.named_target = request.choice.target = value; break;
      case Key::isa: request.choice.isa = value; break;
      case Key::threads: request.choice.threads = whole_number(key, value, 1, kMaxThreads); break;
      case Key::device: request.device = whole_number(key, value, 0, 1023); break;
      case Key::cache: request.settings.cache = parse_enum<Cache>("cache", value); break;
      case Key::max_error: request.settings.max_error = error_bound(value); break;
      case Key::family: request.settings.family = value; break;
      case Key::plain_sums: plain_sums = parse_switch(name(key), value); break;
      case Key::require:
        if (value != "exact") reject("require={} is not require=exact", value);
        request.require_exact = true;
    }
  }
  if (plain_sums) request.settings.family = with_plain_sums(request.settings.family);
  if (request.device && is_host(request.choice.backend()))
    reject("device={} chooses among GPUs, and so needs target=cuda or opencl", *request.device);
  return request;
}

}  // namespace hone
