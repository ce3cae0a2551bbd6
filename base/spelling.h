// Suggestions for a word that a user has misspelt.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace hone {

// Gives the entry of `known` that `word` is most likely a slip for, if any is close enough.
std::optional<std::string_view> likely_word(std::string_view word,
                                            std::span<const std::string_view> known);

// Gives the end of a message about an unknown word: "did you mean 'x'?", or else a list of the
// known ones.
std::string suggestion(std::string_view word, std::span<const std::string_view> known);

}  // namespace hone
