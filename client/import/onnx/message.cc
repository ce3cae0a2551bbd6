#include "client/import/onnx/message.h"

#include <cstring>

#include "client/import/onnx/wire.h"

namespace hone::onnx_file {
namespace {

// Calls `take` with the kind and the bytes of each value of the field.
template <class Take>
void for_each_value(std::string_view bytes, int field, Take take) {
  for (WireReader reader(bytes); !reader.is_done();) {
    const WireField next = reader.field();
    if (next.number == field) take(next.type, next.bytes);
  }
}

template <class Take>
void for_each_bytes(std::string_view bytes, int field, Take take) {
  for_each_value(bytes, field, [&](WireType type, std::string_view value) {
    if (type == WireType::length_delimited) take(value);
  });
}

// A packed value holds the bytes of single ones, end to end.
template <class List, class Read>
List numbers_in(std::string_view bytes, int field, WireType single, Read read) {
  List list;
  for_each_value(bytes, field, [&](WireType type, std::string_view value) {
    if (type != single && type != WireType::length_delimited) return;
    for (WireReader reader(value); !reader.is_done();) list.push_back(read(reader));
  });
  return list;
}

template <class Real>
Real read_real(WireReader& reader) {
  Real real;
  std::memcpy(&real, reader.take(sizeof real).data(), sizeof real);
  return real;
}

}  // namespace

// No field has the number 0, so this walks over them all.
Message::Message(std::string_view bytes) : bytes_(bytes) { has(0); }

bool Message::has(int field) const {
  bool is_there = false;
  for_each_value(bytes_, field, [&](WireType, std::string_view) { is_there = true; });
  return is_there;
}

int64_t Message::integer(int field) const {
  const Shape all = integers(field);
  return all.empty() ? 0 : all.back();
}

std::string_view Message::bytes(int field) const {
  std::string_view last;
  for_each_bytes(bytes_, field, [&](std::string_view each) { last = each; });
  return last;
}

Shape Message::integers(int field) const {
  return numbers_in<Shape>(bytes_, field, WireType::varint, [](WireReader& reader) {
    return static_cast<int64_t>(reader.varint());
  });
}

Values Message::floats(int field) const {
  return numbers_in<Values>(bytes_, field, WireType::fixed32, read_real<float>);
}

Values Message::doubles(int field) const {
  return numbers_in<Values>(bytes_, field, WireType::fixed64, read_real<double>);
}

std::vector<std::string> Message::texts(int field) const {
  std::vector<std::string> all;
  for_each_bytes(bytes_, field, [&](std::string_view each) { all.emplace_back(each); });
  return all;
}

std::vector<Message> Message::messages(int field) const {
  std::vector<Message> all;
  for_each_bytes(bytes_, field, [&](std::string_view each) { all.emplace_back(each); });
  return all;
}

}  // namespace hone::onnx_file
