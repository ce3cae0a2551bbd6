#include "schema/custom/syntax.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.h"

namespace hone::custom {
namespace {

using Kind = Node::Kind;

constexpr size_t kMostLetters = 1 << 16;
constexpr int kMostNesting = 40;
constexpr int kMostTreeDepth = 200;

constexpr std::string_view kKeywords[] = {"and", "else",   "for", "if", "in",
                                          "is",  "lambda", "not", "or"};

// The first and the last operator of each level, from the loosest.
constexpr std::pair<Operation, Operation> kLevels[] = {
    {Operation::bit_or, Operation::bit_or},   {Operation::bit_xor, Operation::bit_xor},
    {Operation::bit_and, Operation::bit_and}, {Operation::shift_left, Operation::shift_right},
    {Operation::add, Operation::subtract},    {Operation::multiply, Operation::modulo}};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_letter(char letter) {
  return letter == '_' || ((letter | 32) >= 'a' && (letter | 32) <= 'z');
}

// The length of the token that `text` starts with.
size_t token_length(std::string_view text) {
  if (text.empty()) return 0;
  if (text[0] == '\'' || text[0] == '"') {
    size_t end = 1;
    while (end < text.size() && text[end] != text[0]) end += text[end] == '\\' ? 2 : 1;
    if (end >= text.size()) reject("the string has no end");
    return end + 1;
  }
  const bool is_number =
      is_digit(text[0]) || (text[0] == '.' && text.size() > 1 && is_digit(text[1]));
  if (!is_number && !is_letter(text[0])) {
    constexpr std::string_view kPairs[] = {
        "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||"};
    return std::ranges::count(kPairs, text.substr(0, 2)) > 0 ? 2 : 1;
  }
  const bool is_decimal = is_number && to_lower(text.substr(0, 2)) != "0x";
  size_t length = 1;
  for (; length < text.size(); ++length) {
    const char next = text[length];
    const bool is_sign =
        is_decimal && (next == '+' || next == '-') && (text[length - 1] | 32) == 'e';
    if (!is_letter(next) && !is_digit(next) && next != '.' && !is_sign) break;
  }
  return length;
}

std::string unescaped(std::string_view text) {
  std::string word;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '\\' && text[++at] != '"' && text[at] != '\'')
      reject("a string can have a backslash only before a quote");
    word += text[at];
  }
  return word;
}

template <class Number, class... Base>
Value read_number(const std::string& token, std::string_view digits, Base... base) {
  Number number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, base...);
  if (error == std::errc::result_out_of_range) reject("{} is over 64 bits", printable(token));
  if (error != std::errc() || end != digits.end()) reject("'{}' is no number", printable(token));
  return {number};
}

Value number_of(std::string_view token) {
  std::string text = to_lower(token);
  std::erase(text, '_');
  for (const auto& [prefix, base] : {std::pair("0x", 16), {"0o", 8}, {"0b", 2}}) {
    if (text.starts_with(prefix)) return read_number<int64_t>(text, text.substr(2), base);
  }
  if (text.find_first_of(".e") != std::string::npos) return read_number<double>(text, text);
  if (text[0] == '0' && text.find_first_not_of('0') != std::string::npos)
    reject("'{}' is no number: Python allows no leading zero", printable(text));
  return read_number<int64_t>(text, text);
}

class Parser {
 public:
  Parser(std::string_view text, size_t& column) : text_(text), column_(column) { next(); }

  Node whole() {
    const size_t start = column_;
    Node first = expression();
    Node result = token_ == "," ? sequence(start, std::move(first), "") : std::move(first);
    if (!token_.empty()) unexpected("an operator");
    return result;
  }

 private:
  std::string_view next() {
    column_ = std::min(text_.find_first_not_of(" \t\r\n", column_ + token_.size()), text_.size());
    return std::exchange(token_, text_.substr(column_, token_length(text_.substr(column_))));
  }
  bool take(std::string_view token) { return token_ == token && (next(), true); }
  void expect(std::string_view token) {
    if (!take(token)) unexpected(fmt::format("'{}'", token));
  }
  [[noreturn]] void unexpected(const std::string& wanted) const {
    const bool is_c = token_ == "&&" || token_ == "||" || token_ == "!";
    reject("syntax error: {} must come here, not {}{}", wanted,
           token_.empty() ? "the end" : "'" + printable(token_) + "'",
           is_c ? "; Python has 'and', 'or' and 'not'" : "");
  }

  static void adopt(Node& parent, Node part) {
    parent.depth = std::max(parent.depth, part.depth + 1);
    if (parent.depth > kMostTreeDepth) reject("it is more than {} operations deep", kMostTreeDepth);
    parent.parts.push_back(std::move(part));
  }
  template <class... Parts>
  static Node node(Kind kind, size_t column, Parts... parts) {
    Node made{kind, column};
    (adopt(made, std::move(parts)), ...);
    return made;
  }
  static Node operation(Operation op, size_t column, Node left, Node right) {
    Node made = node(Kind::operation, column, std::move(left), std::move(right));
    made.operators = {op};
    return made;
  }

  // Every way back up the grammar goes through here.
  Node nested(Node (Parser::*rule)()) {
    if (++nesting_ > kMostNesting) reject("it is nested more than {} deep", kMostNesting);
    Node inner = (this->*rule)();
    --nesting_;
    return inner;
  }

  Node expression() {
    Node value = disjunction();
    const size_t at = column_;
    if (!take("if")) return value;
    Node test = disjunction();
    expect("else");
    return node(Kind::choice, at, std::move(test), std::move(value), nested(&Parser::expression));
  }

  Node joined(Kind kind, std::string_view word, Node (Parser::*rule)()) {
    Node first = (this->*rule)();
    if (token_ != word) return first;
    Node all = node(kind, column_, std::move(first));
    while (take(word)) adopt(all, (this->*rule)());
    return all;
  }
  Node disjunction() { return joined(Kind::disjunction, "or", &Parser::conjunction); }
  Node conjunction() { return joined(Kind::conjunction, "and", &Parser::negation); }
  Node negation() {
    const size_t at = column_;
    return take("not") ? node(Kind::negation, at, nested(&Parser::negation)) : comparison();
  }

  std::optional<Operation> take_operator(Operation first, Operation last) {
    for (auto op = static_cast<size_t>(first); op <= static_cast<size_t>(last); ++op) {
      if (take(kOperators[op])) return static_cast<Operation>(op);
    }
    if (last != Operation::not_among || !take("not")) return std::nullopt;
    expect("in");
    return last;
  }

  Node comparison() {
    Node first = arithmetic(0);
    Node chain = node(Kind::comparison, column_, std::move(first));
    while (const auto op = take_operator(Operation::less, Operation::not_among)) {
      chain.operators.push_back(*op);
      adopt(chain, arithmetic(0));
    }
    return chain.operators.empty() ? std::move(chain.parts[0]) : std::move(chain);
  }

  Node arithmetic(size_t level) {
    if (level == std::size(kLevels)) return signed_power();
    for (Node left = arithmetic(level + 1);;) {
      const size_t at = column_;
      const auto op = take_operator(kLevels[level].first, kLevels[level].second);
      if (!op) return left;
      left = operation(*op, at, std::move(left), arithmetic(level + 1));
    }
  }

  Node signed_power() {
    size_t at = column_;
    if (token_ == "-" || token_ == "+" || token_ == "~") {
      const std::string_view sign = next();
      return operation(sign == "~" ? Operation::bit_xor : Operation::multiply, at,
                       {.value = {sign == "+" ? 1 : -1}}, nested(&Parser::signed_power));
    }
    Node base = atom();
    for (at = column_; take("["); at = column_) {
      base = operation(Operation::index, at, std::move(base), nested(&Parser::expression));
      expect("]");
    }
    if (!take("**")) return base;
    return operation(Operation::power, at, std::move(base), nested(&Parser::signed_power));
  }

  Node atom() {
    const size_t at = column_;
    if (take("[")) return bracketed("]", true);
    if (take("(")) return bracketed(")", false);
    const char first = token_.empty() ? ' ' : token_[0];
    Node leaf{.column = at};
    if (first == '\'' || first == '"') {
      leaf.value = {unescaped(token_.substr(1, token_.size() - 2))};
    } else if (token_ == "True" || token_ == "False") {
      leaf.value = {token_ == "True" ? 1 : 0};
    } else if (is_digit(first) || (first == '.' && token_.size() > 1)) {
      leaf.value = number_of(token_);
    } else {
      return named();
    }
    next();
    return leaf;
  }

  std::string identifier(const char* wanted) {
    if (token_.empty() || !is_letter(token_[0]) || std::ranges::count(kKeywords, token_) > 0)
      unexpected(wanted);
    return std::string(next());
  }

  Node named() {
    Node found{.kind = Kind::variable, .column = column_};
    found.name = identifier("a value");
    if (!take("(")) return found;
    found.kind = Kind::call;
    Node arguments = bracketed(")", true);
    if (arguments.kind == Kind::comprehension) {
      if (found.name == "any" || found.name == "all") arguments.ends_at = found.name == "any";
      arguments = node(Kind::list, 0, std::move(arguments));
    }
    for (Node& argument : arguments.parts) adopt(found, std::move(argument));
    return found;
  }

  Node bracketed(std::string_view closer, bool always_list) {
    const size_t at = column_;
    if (take(closer)) return node(Kind::list, at);
    Node inner = nested(&Parser::expression);
    if (token_ == "for") {
      inner = node(Kind::comprehension, at, clauses(std::move(inner), 0));
    } else if (token_ == "," || always_list) {
      inner = sequence(at, std::move(inner), closer);
    }
    expect(closer);
    return inner;
  }

  Node sequence(size_t at, Node first, std::string_view closer) {
    Node list = node(Kind::list, at, std::move(first));
    while (take(",") && token_ != closer) adopt(list, nested(&Parser::expression));
    return list;
  }

  Node clauses(Node item, int before) {
    if (before > kMostNesting) reject("it is nested more than {} deep", kMostNesting);
    if (token_ != "for" && token_ != "if") return item;
    Node clause{.kind = token_ == "for" ? Kind::loop : Kind::filter, .column = column_};
    next();
    if (clause.kind == Kind::loop) {
      clause.name = identifier("a name");
      expect("in");
    }
    adopt(clause, nested(&Parser::disjunction));
    adopt(clause, clauses(std::move(item), before + 1));
    return clause;
  }

  std::string_view text_;
  size_t& column_;  // This is the token's.
  std::string_view token_;
  int nesting_ = 0;
};

}  // namespace

Node parse_tree(std::string_view text, size_t& column) {
  column = 0;
  if (text.size() > kMostLetters) reject("it is longer than {} letters", kMostLetters);
  return Parser(text, column).whole();
}

}  // namespace hone::custom
