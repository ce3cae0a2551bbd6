// The operators of language models' decoders: rotary embeddings, and ONNX Runtime's
// GroupQueryAttention, whose sequences each have a length of their own in one cache.
#include "graph/fused/heads.h"

namespace hone::graph {
namespace {

// `positions` picks rows of the two tables, or is empty if they have a row for each token.
void rotate_input(Spelling& s, int64_t heads, size_t tables, const std::string& positions) {
  const Heads own = heads_of_input(s, 0, heads);
  const int64_t pairs = s.shape(tables, positions.empty() ? 3 : 2).back();
  const int64_t stated = s.node().integer("rotary_embedding_dim", 0);
  if (2 * pairs != (stated != 0 ? stated : own.shape[3]))
    reject("its tables have {} angles, which is not half of what it rotates", pairs);
  const auto rows = [&](size_t index) {
    return positions.empty() ? s.input(index) : s.add("Gather", {s.input(index), positions});
  };
  const Heads turned = rotated(s, own, rows(tables), rows(tables + 1), pairs,
                               s.node().integer("interleaved", 0) != 0);
  s.finish(s.value(0).rank() == 4 ? turned.name : side_by_side(s, turned));
}

void spell_rotary_embedding(Spelling& s) {
  rotate_input(s, s.node().integer("num_heads", 0), 1, s.input(3));
}

// A single position is that of every sequence's first token.
void spell_microsoft_rotary_embedding(Spelling& s) {
  if (s.node().real("scale", 1) != 1 || s.node().integer("is_packed_batching", 0) != 0)
    reject("Hone does not take its scale or is_packed_batching");
  const Shape shape = s.shape(0, s.value(0).rank() == 4 ? 4 : 3);
  std::string positions = s.input(1);
  if (s.value(1).rank() < 2)
    positions = s.add("Add", {s.reshaped(positions, {1, 1}),
                              places_up_to(s, Type::s64, shape[shape.size() - 2])});
  const int64_t heads = s.node().integer("num_heads", 0);
  rotate_input(s, heads != 0 ? heads : shape.back() / std::max<int64_t>(2 * s.shape(2, 2)[1], 1), 2,
               positions);
}

class GroupQuery {
 public:
  explicit GroupQuery(Spelling& spelling)
      : s_(spelling), input_(s_.shape(0, 3)), past_(s_.has(kPast) ? s_.shape(kPast, 4)[2] : 0) {
    for (size_t index = kPositions; index < kPositions + 16; ++index) {
      if (s_.has(index)) reject("Hone does not take its input '{}'", printable(s_.input(index)));
    }
    if (s_.node().integer("smooth_softmax", 0) == 1 || !s_.output(3).empty())
      reject("Hone does not take its smooth_softmax or give its scores");
    const int64_t total = total_length();
    keys_ = std::max(total, past_);
    if (total < input_[1] || total > past_ + input_[1])
      reject("its total length {} does not fit {} tokens and a past of {}", total, input_[1],
             past_);
    // The first call has no past, whatever its cache holds, and its sequences may be padded.
    last_ = s_.reshaped(s_.input(kLast), {input_[0], 1});
    const std::string tokens = places_up_to(s_, Type::s32, input_[1]);
    first_ = total == input_[1]
                 ? s_.add("Expand", {s_.scalar(Type::s32, 0), s_.integers({input_[0], 1})})
                 : s_.add("ReduceMin", {s_.add("Sub", {last_, tokens}), s_.integers({1})});
    positions_ = s_.add("Add", {first_, tokens});
  }

  void spell() {
    std::array<Heads, 3> own = inputs();
    for (size_t i = 0; i < 2 && s_.node().integer("do_rotary", 0) != 0; ++i) {
      own[i] = rotated(s_, own[i], s_.add("Gather", {s_.input(kTables), positions_}),
                       s_.add("Gather", {s_.input(kTables + 1), positions_}),
                       s_.shape(kTables, 2)[1], s_.node().integer("rotary_interleaved", 0) != 0);
    }
    own[0].name =
        s_.add("hone.Attention", {own[0].name, present(own[1], 0), present(own[2], 1), mask()},
               score_attributes(s_.node()));
    s_.finish(side_by_side(s_, own[0]));
  }

 private:
  static constexpr size_t kPast = 3;
  static constexpr size_t kLast = 5;
  static constexpr size_t kTotal = 6;
  static constexpr size_t kTables = 7;
  static constexpr size_t kPositions = 9;

  int64_t total_length() const {
    const std::optional<Values>& given = s_.value(kTotal).numbers;
    if (given && given->size() == 1) return static_cast<int64_t>(given->front());
    if (past_ > 0)
      reject(
          "its total_sequence_length sets a shape, and so must be a constant or follow from "
          "shapes");
    return input_[1];
  }

  std::array<Heads, 3> inputs() {
    const int64_t heads = s_.node().integer("num_heads", 0);
    const int64_t kv_heads = s_.node().integer("kv_num_heads", 0);
    if (s_.has(1))
      return {heads_of_input(s_, 0, heads), heads_of_input(s_, 1, kv_heads),
              heads_of_input(s_, 2, kv_heads)};
    const Heads all = split_heads(s_, s_.input(0), input_, heads + 2 * kv_heads);
    const Names parts =
        s_.add_several("Split", {all.name, s_.integers({heads, kv_heads, kv_heads})},
                       {{"axis", integer_attribute(1)}}, Names(3));
    const auto part = [&](size_t i, int64_t count) {
      return Heads{parts[i], {input_[0], count, input_[1], all.shape[3]}};
    };
    return {part(0, heads), part(1, kv_heads), part(2, kv_heads)};
  }

  std::string cut(const std::string& name, int64_t axis, int64_t begin, int64_t end) {
    return s_.add("Slice", {name, s_.integers({begin}), s_.integers({end}), s_.integers({axis})});
  }

  // Each sequence has its past, then its new tokens, and then zeros.
  std::string present(const Heads& own, size_t which) {
    if (past_ == 0) return s_.add("Identity", {own.name}, {}, s_.output(1 + which));
    const std::string places = places_up_to(s_, Type::s32, keys_);
    const std::string beyond = s_.add("Sub", {places, first_});
    Names sequences;
    for (int64_t b = 0; b < input_[0]; ++b) {
      const std::string picks =
          s_.add("Clip", {s_.reshaped(cut(beyond, 0, b, b + 1), {keys_}), s_.scalar(Type::s32, 0),
                          s_.reshaped(cut(newest_token(), 0, b, b + 1), {})});
      sequences.push_back(
          s_.add("Gather", {cut(own.name, 0, b, b + 1), picks}, {{"axis", integer_attribute(2)}}));
    }
    const auto by_key = [&](const std::string& op, const std::string& bound) {
      return s_.reshaped(s_.add(op, {beyond, bound}), {input_[0], 1, keys_, 1});
    };
    const std::string added =
        s_.add("Where", {by_key("LessOrEqual", newest_token()),
                         s_.add("Concat", sequences, {{"axis", integer_attribute(0)}}),
                         s_.scalar(s_.value(0).type, 0)});
    const std::string longer =
        s_.add("Concat", {s_.input(kPast + which), own.name}, {{"axis", integer_attribute(2)}});
    return s_.add("Where",
                  {by_key("Less", s_.scalar(Type::s32, 0)), cut(longer, 2, 0, keys_), added}, {},
                  s_.output(1 + which));
  }

  // This is the number of new tokens less 1. A constant would differ from size to size of a range.
  std::string newest_token() {
    if (newest_.empty())
      newest_ = s_.add("ReduceMax", {s_.add("Sub", {positions_, first_}), s_.integers({1})});
    return newest_;
  }

  std::string mask() {
    const std::string places = places_up_to(s_, Type::s32, keys_);
    const std::string reach =
        s_.reshaped(s_.add("Min", {positions_, last_}), {input_[0], 1, input_[1], 1});
    std::string meets = s_.add("LessOrEqual", {places, reach});
    const int64_t window = s_.node().integer("local_window_size", -1);
    if (window < 0) return meets;
    const std::string width = s_.scalar(Type::s32, static_cast<double>(window));
    return s_.add("And", {meets, s_.add("Greater", {places, s_.add("Sub", {reach, width})})});
  }

  Spelling& s_;
  Shape input_;
  int64_t past_;
  int64_t keys_ = 0;
  // These have a row for each sequence: the positions of its last key, of its first new token, and
  // of each.
  std::string last_;
  std::string first_;
  std::string positions_;
  std::string newest_;
};

}  // namespace

std::vector<Fused> fused_decoders() {
  const std::string rotary = "interleaved num_heads rotary_embedding_dim";
  return {{"RotaryEmbedding", rotary, spell_rotary_embedding},
          {"com.microsoft.RotaryEmbedding", rotary + " is_packed_batching scale",
           spell_microsoft_rotary_embedding},
          {"com.microsoft.GroupQueryAttention",
           "do_rotary kv_num_heads local_window_size num_heads rotary_interleaved scale "
           "smooth_softmax softcap",
           [](Spelling& s) { GroupQuery(s).spell(); }}};
}

}  // namespace hone::graph
