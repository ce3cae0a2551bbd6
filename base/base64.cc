// Boost's codec is used, and not OpenSSL's, because it adds no library to those that libhone loads.
#include "base/base64.h"

#include <algorithm>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/binary_from_base64.hpp>
#include <boost/archive/iterators/transform_width.hpp>

namespace hone {

namespace codec = boost::archive::iterators;

std::string to_base64(std::string_view bytes) {
  using Encoder = codec::base64_from_binary<codec::transform_width<const char*, 6, 8>>;
  std::string text(Encoder(bytes.data()), Encoder(bytes.data() + bytes.size()));
  return text.append((4 - text.size() % 4) % 4, '=');
}

std::optional<std::string> from_base64(std::string_view text) try {
  using Decoder = codec::transform_width<codec::binary_from_base64<const char*>, 8, 6>;
  const std::string_view digits = text.substr(0, text.find_last_not_of('=') + 1);
  if (digits.find('=') != std::string_view::npos) return std::nullopt;
  std::string bytes(digits.size() * 6 / 8, '\0');
  std::copy_n(Decoder(digits.data()), bytes.size(), bytes.begin());
  return bytes;
} catch (const codec::dataflow_exception&) {
  return std::nullopt;
}

}  // namespace hone
