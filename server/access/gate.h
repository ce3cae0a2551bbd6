// Lets callers in by their tokens, and holds each token to a rate.
#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schema/access.h"

namespace hone {

struct Caller {
  std::string token;  // Its name. Empty for one that needs none, and may do all.
  TokenRole role = TokenRole::admin;
};

// It is thread-safe.
class Gate {
 public:
  // Each token gains `rate` credits a second, and can save up those of one second.
  Gate(double rate, std::function<double()> clock) : rate_(rate), clock_(std::move(clock)) {}

  void set_tokens(const std::vector<Token>& tokens);

  // Throws `unauthenticated` unless `secret` is that of a token in force.
  void recognise(std::string_view secret);
  // It also throws `forbidden`, or `exhausted` while the token is in debt. It may run into debt
  // here, so that no call is too dear for it.
  Caller admit(std::string_view secret, TokenRole needed, double cost);

 private:
  struct Account {
    Token token;
    double credit = 0;
    double counted = 0;  // When.
  };
  Account& account_of(std::string_view secret);

  double rate_;
  std::function<double()> clock_;
  std::mutex mutex_;
  // The key is a digest, so no time tells of a secret.
  std::unordered_map<std::string, Account> accounts_;
};

// The token of an "authorization" header with the scheme Bearer, or empty.
std::string_view bearer_token(std::string_view header);

}  // namespace hone
