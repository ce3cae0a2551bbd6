#include "client/import/benchdnn.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "schema/ops/conv.h"
#include "schema/ops/gemm.h"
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

// This is what a descriptor says of one axis. Its pad is the one before; that after follows from
// the output's size, if that is given.
struct AxisEntries {
  AxisEntries(const Entries& entries, char letter)
      : axis{.in = required(entries, {'i', letter}),
             .filter = required(entries, {'k', letter}),
             .stride = entry(entries, {'s', letter}).value_or(1),
             .dilation = entry(entries, {'d', letter}).value_or(0) + 1},
        out(entry(entries, {'o', letter})),
        pad(entry(entries, {'p', letter})),
        out_key{'o', letter} {}

  // These give the sum of both pads that the output's size needs.
  int64_t conv_pads() const { return out ? (*out - 1) * axis.stride + axis.reach() - axis.in : 0; }
  int64_t deconv_pads() const {
    return out ? (axis.in - 1) * axis.stride + axis.reach() - *out : 0;
  }

  // An operator is plausible unless its pads are wider than its filter has any use for.
  bool is_plausible(int64_t pads) const { return (pads + 1) / 2 <= axis.reach() + pad.value_or(0); }

  Axis axis;
  std::optional<int64_t> out;
  std::optional<int64_t> pad;
  std::string out_key;
};

Axis conv_axis(const AxisEntries& given) {
  Axis axis = given.axis;
  const int64_t both = given.conv_pads();
  axis.pad_after = axis.pad_before = given.pad.value_or(std::max<int64_t>(0, both / 2));
  if (!given.out || axis.stride == 0 || Conv{}.out(axis) == *given.out) return axis;
  axis.pad_after = std::max<int64_t>(0, both - axis.pad_before);
  if (Conv{}.out(axis) != *given.out)
    reject("{}{} leaves part of the input unread", given.out_key, *given.out);
  return axis;
}

// benchdnn has a negative pad where Hone has an output_pad.
Axis deconv_axis(const AxisEntries& given) {
  Axis axis = given.axis;
  const int64_t both = given.deconv_pads();
  axis.pad_before = given.pad.value_or(std::max<int64_t>(0, both / 2));
  const int64_t after = given.out ? both - axis.pad_before : axis.pad_before;
  axis.pad_after = std::max<int64_t>(0, after);
  axis.output_pad = std::max<int64_t>(0, -after);
  return axis;
}

bool has_filter(const Entries& entries) {
  return std::ranges::any_of(entries, [](const auto& each) { return each.first[0] == 'k'; });
}

Workload layer_of(const Entries& entries, bool transposed) {
  const int64_t batch = entry(entries, "mb").value_or(kUsualBatch);
  const std::string letters = axis_letters(entries);
  if (!has_filter(entries)) {
    if (std::ranges::any_of(entries, [](const auto& each) {
          return each.first != "mb" && each.first != "oc" && each.first[0] != 'i';
        }))
      reject("the descriptor has no kh");
    int64_t length = required(entries, "ic");
    for (const char letter : letters) length = product(length, required(entries, {'i', letter}));
    return {Gemm{.m = batch, .n = required(entries, "oc"), .k = length, .b = StorageB::nk}};
  }
  Conv conv{.transposed = transposed,
            .n = batch,
            .c = required(entries, "ic"),
            .k = required(entries, "oc"),
            .groups = entry(entries, "g").value_or(1)};
  for (const char letter : letters) {
    const AxisEntries given(entries, letter);
    conv.axes.push_back(transposed ? deconv_axis(given) : conv_axis(given));
  }
  return {conv};
}

// As "12x128x64:12x64x128". A third shape, the output's, says nothing new.
Workload matmul_of(std::string_view text, StorageA storage) {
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
  Gemm gemm{.m = a[rows], .n = b.back(), .k = a.back(), .a = storage};
  // Matrices that share B are one taller matrix, unless they are stored transposed.
  const bool shares_b = storage == StorageA::mk &&
                        std::all_of(b.begin(), b.end() - 2, [](int64_t size) { return size == 1; });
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

BenchdnnDescriptor::BenchdnnDescriptor(std::string_view text) : sizes_(to_lower(text)) {
  // No entry has an n, so the first starts the name.
  const std::string name = sizes_.substr(std::min(sizes_.find('n'), sizes_.size()));
  sizes_.resize(sizes_.size() - name.size());
  std::erase_if(sizes_,
                [](char letter) { return letter == '_' || letter == ' ' || letter == '\t'; });
  if (std::ranges::count(name, '"') % 2 != 0) reject("the name has no closing quote");
  if (const size_t star = name.rfind('*'); star != std::string::npos)
    count_ = size_in(trim(name.substr(star + 1, name.find('"', star) - star - 1)));
  validate_count(count_);
}

bool BenchdnnDescriptor::is_matmul() const { return sizes_.find(':') != std::string::npos; }

bool BenchdnnDescriptor::has_filter() const {
  return !is_matmul() && hone::has_filter(entries_in(sizes_));
}

BenchdnnDescriptor::Plausible BenchdnnDescriptor::plausible() const {
  const Entries entries = entries_in(sizes_);
  Plausible plausible;
  for (const char letter : axis_letters(entries)) {
    const AxisEntries given(entries, letter);
    plausible.as_conv &= given.is_plausible(given.conv_pads());
    plausible.as_deconv &=
        given.is_plausible(given.deconv_pads()) &&
        deconv_axis(given).output_pad < std::max(given.axis.stride, given.axis.dilation);
  }
  return plausible;
}

Workload BenchdnnDescriptor::layer(bool transposed) const {
  return layer_of(entries_in(sizes_), transposed);
}

Workload BenchdnnDescriptor::matmul(StorageA storage) const { return matmul_of(sizes_, storage); }

}  // namespace hone
