#include "client/import/onnx/message.h"

#include <protozero/pbf_reader.hpp>

namespace hone::onnx_file {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

// Calls `take` for each value of the field. It reads the value, or gives false for one of a kind
// that it does not take.
template <class Take>
void for_each_value(std::string_view bytes, int field, Take take) try {
  for (pbf_reader reader(bytes.data(), bytes.size()); reader.next(field);) {
    if (!take(reader)) reader.skip();
  }
} catch (const protozero::exception&) {
  reject("this is not an ONNX model, or it is cut short");
}

template <class Take>
void for_each_bytes(std::string_view bytes, int field, Take take) {
  for_each_value(bytes, field, [&](pbf_reader& reader) {
    if (reader.wire_type() != pbf_wire_type::length_delimited) return false;
    const protozero::data_view view = reader.get_view();
    take(std::string_view(view.data(), view.size()));
    return true;
  });
}

template <class List, class One, class Packed>
List numbers_in(std::string_view bytes, int field, pbf_wire_type kind, One one, Packed packed) {
  List list;
  for_each_value(bytes, field, [&](pbf_reader& reader) {
    if (reader.wire_type() == kind) {
      list.push_back((reader.*one)());
      return true;
    }
    if (reader.wire_type() != pbf_wire_type::length_delimited) return false;
    for (const auto number : (reader.*packed)()) list.push_back(number);
    return true;
  });
  return list;
}

}  // namespace

// No field has the number 0, so this walks over them all.
Message::Message(std::string_view bytes) : bytes_(bytes) { has(0); }

bool Message::has(int field) const {
  bool is_there = false;
  for_each_value(bytes_, field, [&](pbf_reader&) {
    is_there = true;
    return false;
  });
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
  return numbers_in<Shape>(bytes_, field, pbf_wire_type::varint, &pbf_reader::get_int64,
                           &pbf_reader::get_packed_int64);
}

Values Message::floats(int field) const {
  return numbers_in<Values>(bytes_, field, pbf_wire_type::fixed32, &pbf_reader::get_float,
                            &pbf_reader::get_packed_float);
}

Values Message::doubles(int field) const {
  return numbers_in<Values>(bytes_, field, pbf_wire_type::fixed64, &pbf_reader::get_double,
                            &pbf_reader::get_packed_double);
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
