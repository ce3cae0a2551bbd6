#include "schema/target.h"

#include <algorithm>
#include <map>
#include <optional>

namespace hone {
namespace {

std::string slug(const std::string& text) {
  std::string words;
  for (const char letter : to_lower(text)) {
    const bool is_kept = (letter >= 'a' && letter <= 'z') || (letter >= '0' && letter <= '9');
    if (is_kept || (!words.empty() && words.back() != '-')) words += is_kept ? letter : '-';
  }
  if (words.ends_with('-')) words.pop_back();
  return words;
}

// The threads that `name` asks of `offer`, if it is the name of one of its targets.
std::optional<int> threads_named(const std::string& name, const Target& offer) {
  if (offer.name() == name) return offer.threads;
  const std::string last = split(name, '-').back();
  const std::optional<int64_t> threads = parse_integer(last.substr(0, last.size() - 1));
  if (!threads || *threads < 1 || *threads > kMaxThreads) return std::nullopt;
  const auto count = static_cast<int>(*threads);
  return offer.with_threads(count).name() == name ? std::optional(count) : std::nullopt;
}

}  // namespace

std::string Target::name() const {
  const std::string device =
      fmt::format("{} {} {} {}", model, core, isa, emulated ? "emulated" : "");
  return slug(is_host(backend) ? fmt::format("{} {}t", device, threads)
                               : hone::name(backend) + " " + device);
}

Target Target::with_threads(int count) const {
  Target other = *this;
  other.threads = count;
  return other;
}

bool Target::serves(const Target& wanted) const {
  if (wanted.threads > threads || wanted.isa != isa || wanted.backend != backend) return false;
  return (wanted.model == model && wanted.core == core && wanted.emulated == emulated) ||
         with_threads(wanted.threads).name() == wanted.name();
}

BackendId TargetChoice::backend() const {
  for (size_t number = 0; number < names_of(BackendId{}).size(); ++number) {
    const auto each = static_cast<BackendId>(number);
    if (split(target, '-')[0] == name(each)) return each;
  }
  return kHostBackend;
}

bool TargetChoice::covers(const Target& other) const {
  return (target.empty() || target == other.name() || target == name(other.backend)) &&
         (isa.empty() || isa == other.isa) && (threads == 0 || threads == other.threads);
}

std::vector<Target> matching_targets(const TargetChoice& choice,
                                     const std::vector<Target>& offers) {
  if (choice.threads < 0 || choice.threads > kMaxThreads) {
    reject("threads={} must be between 1 and {}", choice.threads, kMaxThreads);
  }
  // One for each kind of device: its first ISA that fits, with the most threads on offer.
  std::map<std::string, Target> by_device;
  for (const Target& offer : offers) {
    const std::optional<int> named = threads_named(choice.target, offer);
    if (!named && choice.target != name(offer.backend)) continue;
    if (!choice.isa.empty() && choice.isa != offer.isa) continue;
    const bool asks_threads = choice.threads > 0 && is_host(offer.backend);
    const int threads = asks_threads ? choice.threads : named.value_or(offer.threads);
    if (threads > offer.threads) continue;
    Target device = offer.with_threads(1);
    device.isa.clear();
    Target& match = by_device.emplace(device.name(), offer.with_threads(threads)).first->second;
    if (match.isa == offer.isa) match.threads = std::max(match.threads, threads);
  }
  std::vector<Target> matches;
  matches.reserve(by_device.size());
  for (const auto& [device, target] : by_device) matches.push_back(target);
  return matches;
}

Target only_target(const TargetChoice& choice, const std::vector<Target>& matches) {
  if (matches.size() > 1) {
    reject("{} is ambiguous; name one of: {}", describe(choice), describe(matches));
  }
  return matches.at(0);
}

Target resolve_target(const TargetChoice& choice, const std::vector<TargetSource>& sources) {
  std::vector<Target> known;
  for (const TargetSource& source : sources) {
    const std::vector<Target> offers = source();
    const std::vector<Target> matches = matching_targets(choice, offers);
    if (!matches.empty()) return only_target(choice, matches);
    known.insert(known.end(), offers.begin(), offers.end());
  }
  reject("there is no {}; known: {}", describe(choice), describe(known));
}

std::string describe(const TargetChoice& choice) {
  std::vector<std::string> details;
  if (!choice.isa.empty()) details.push_back("isa " + printable(choice.isa));
  if (choice.threads > 0) details.push_back(fmt::format("{} threads", choice.threads));
  return fmt::format("target {}{}{}", choice.target.empty() ? "any" : printable(choice.target),
                     details.empty() ? "" : " with ", join(details, " and "));
}

std::string describe(const std::vector<Target>& targets) {
  std::vector<std::string> names;
  for (const Target& target : targets) {
    const std::string entry = fmt::format("{} ({})", target.name(), name(target.backend));
    if (std::find(names.begin(), names.end(), entry) == names.end()) names.push_back(entry);
  }
  return names.empty() ? "none" : join(names, ", ");
}

}  // namespace hone
