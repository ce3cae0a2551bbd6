#include "client/import/benchdnn.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "schema/workload_rules.h"

namespace hone {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr int64_t kUsualBatch = 2;  // benchdnn's own.

using Entries = std::map<std::string, int64_t>;

int64_t size_in(std::string_view text) {
  const std::optional<int64_t> size = parse_integer(text);
  if (!size || *size < 0 || *size > kMaxSize)
    reject("'{}' is not a size from 0 to {}", printable(text), kMaxSize);
  return *size;
}

int64_t product(int64_t a, int64_t b) {
  if (a * b > kMaxSize) reject("the size {} x {} is over {}", a, b, kMaxSize);
  return a * b;
}

bool is_entry(std::string_view key) {
  static const std::set<std::string_view> channels = {"g", "mb", "ic", "oc"};
  const auto one_of = [](std::string_view letters, char letter) {
    return letters.find(letter) != std::string_view::npos;
  };
  return channels.contains(key) ||
         (key.size() == 2 && one_of("iokspd", key[0]) && one_of("dhw", key[1]));
}

Entries entries_in(std::string_view text) {
  Entries entries;
  while (!text.empty()) {
    const std::string key(text.substr(0, text.find_first_of(kDigits)));
    text.remove_prefix(key.size());
    const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
    text.remove_prefix(digits.size());
    if (!is_entry(key)) reject("'{}' is not an entry of a benchdnn descriptor", printable(key));
    if (digits.empty()) reject("{} has no number", key);
    if (!entries.emplace(key, size_in(digits)).second) reject("{} is given twice", key);
  }
  return entries;
}

std::optional<int64_t> entry(const Entries& entries, const std::string& key) {
  return entries.contains(key) ? std::optional(entries.at(key)) : std::nullopt;
}

int64_t required(const Entries& entries, const std::string& key) {
  if (!entries.contains(key)) reject("the descriptor has no {}", key);
  return entries.at(key);
}

// The letter whose entries each axis reads. Axes that have none copy the one before.
std::string axis_letters(const Entries& entries) {
  std::string letters;
  for (const char axis : {'d', 'h', 'w'}) {
    const auto is_own = [&](const auto& each) {
      return each.first.size() == 2 && each.first[1] == axis;
    };
    if (std::ranges::any_of(entries, is_own)) {
      letters += axis;
    } else if (!letters.empty()) {
      letters += letters.back();
    }
  }
  return letters;
}

// The pad is the one before. That after follows from the output's size, if that is given.
Axis axis_of(const Entries& entries, char letter) {
  const auto key = [&](char what) { return std::string{what, letter}; };
  Axis axis{.in = required(entries, key('i')),
            .filter = required(entries, key('k')),
            .stride = entry(entries, key('s')).value_or(1),
            .dilation = entry(entries, key('d')).value_or(0) + 1};
  const std::optional<int64_t> out = entry(entries, key('o'));
  const int64_t both = out ? (*out - 1) * axis.stride + axis.reach() - axis.in : 0;
  if (both > 2 * axis.reach() + 2 * entry(entries, key('p')).value_or(0))
    reject("{}{} is more than a convolution gives; deconvolutions are not read", key('o'),
           out.value_or(0));
  axis.pad_after = axis.pad_before =
      entry(entries, key('p')).value_or(std::max<int64_t>(0, both / 2));
  if (!out || axis.stride == 0 || Conv{}.out(axis) == *out) return axis;
  axis.pad_after = std::max<int64_t>(0, both - axis.pad_before);
  if (Conv{}.out(axis) != *out) reject("{}{} leaves part of the input unread", key('o'), *out);
  return axis;
}

Workload layer_of(const Entries& entries) {
  const int64_t batch = entry(entries, "mb").value_or(kUsualBatch);
  const std::string letters = axis_letters(entries);
  if (std::ranges::none_of(entries, [](const auto& each) { return each.first[0] == 'k'; })) {
    if (std::ranges::any_of(entries, [](const auto& each) {
          return each.first != "mb" && each.first != "oc" && each.first[0] != 'i';
        }))
      reject("the descriptor has no kh");
    int64_t length = required(entries, "ic");
    for (const char letter : letters) length = product(length, required(entries, {'i', letter}));
    return {Gemm{.m = batch, .n = required(entries, "oc"), .k = length, .b = StorageB::nk}};
  }
  Conv conv{.n = batch,
            .c = required(entries, "ic"),
            .k = required(entries, "oc"),
            .groups = entry(entries, "g").value_or(1)};
  for (const char letter : letters) conv.axes.push_back(axis_of(entries, letter));
  return {conv};
}

// As "12x128x64:12x64x128". A third shape, the output's, says nothing new.
Workload matmul_of(std::string_view text) {
  std::vector<std::vector<int64_t>> shapes;
  for (const std::string& shape : split(text, ':')) {
    shapes.emplace_back();
    for (const std::string& size : split(shape, 'x')) shapes.back().push_back(size_in(size));
  }
  if (shapes.size() < 2 || shapes.size() > 3 || shapes[0].size() < 2 ||
      shapes[0].size() != shapes[1].size())
    reject("a matmul needs two shapes of one rank, as 128x64:64x32");
  const std::vector<int64_t>& a = shapes[0];
  const std::vector<int64_t>& b = shapes[1];
  const size_t rows = a.size() - 2;
  if (a.back() != b[rows]) reject("A has {} columns, but B has {} rows", a.back(), b[rows]);
  Gemm gemm{.m = a[rows], .n = b.back(), .k = a.back()};
  const bool shares_b = std::all_of(b.begin(), b.end() - 2, [](int64_t size) { return size == 1; });
  for (size_t i = 0; i < rows; ++i) {
    if (a[i] != b[i] && std::min(a[i], b[i]) != 1)
      reject("the batch sizes {} and {} do not match", a[i], b[i]);
    int64_t& grown = shares_b ? gemm.m : gemm.batch;
    grown = product(grown, std::max(a[i], b[i]));
  }
  return {gemm};
}

}  // namespace

bool is_benchdnn(std::string_view line) {
  const std::string lower = to_lower(trim(line));
  const size_t digit = lower.find_first_of(kDigits);
  if (digit == 0)
    return lower[std::min(lower.find_first_not_of("0123456789x"), lower.size())] == ':';
  return lower.starts_with("--") ||
         (digit != std::string::npos && is_entry(lower.substr(0, digit)));
}

CountedWorkload parse_benchdnn(std::string_view line) {
  if (trim(line).starts_with("--"))
    reject("benchdnn's options, such as {}, are not read; list the descriptors alone",
           printable(split_words(line)[0]));
  // No entry has an n, so the first starts the name.
  std::string sizes = to_lower(line);
  const std::string name = sizes.substr(std::min(sizes.find('n'), sizes.size()));
  sizes.resize(sizes.size() - name.size());
  std::erase_if(sizes,
                [](char letter) { return letter == '_' || letter == ' ' || letter == '\t'; });
  if (std::ranges::count(name, '"') % 2 != 0) reject("the name has no closing quote");

  CountedWorkload entry{sizes.find(':') != std::string::npos ? matmul_of(sizes)
                                                             : layer_of(entries_in(sizes))};
  if (const size_t star = name.rfind('*'); star != std::string::npos)
    entry.count = size_in(trim(name.substr(star + 1, name.find('"', star) - star - 1)));
  validate(entry.workload);
  validate_count(entry.count);
  return entry;
}

}  // namespace hone
