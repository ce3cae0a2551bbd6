#include "tests/cuda/emulator/hopper_units.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "tests/cuda/emulator/grid.h"
#include "tests/cuda/emulator/tensor_maps.h"

namespace hone::emulator {
namespace {

constexpr unsigned kSharedWords = 64 << 10;
constexpr int kDepthWords = 8;

struct Descriptor {
  explicit Descriptor(unsigned long bits)
      : start(field(bits, 0)),
        leading(field(bits, 16)),
        stride(field(bits, 32)),
        line(256 >> (bits >> 62)) {
    if (bits >> 62 == 0 || (bits & 0x3fffc000c000c000) != 0)
      trap("a descriptor has no swizzle, or bits that must be 0");
    if (start % (8 * line) >= line) trap("a descriptor starts inside its swizzle's pattern");
  }
  static unsigned field(unsigned long bits, int first) { return (bits >> first & 0x3fff) * 16; }

  // These give the address of a byte of a row or a column, and that of a half of a transposed one.
  unsigned along(unsigned index, unsigned byte) const {
    return swizzled(start + index / 8 * stride + index % 8 * line + byte, line);
  }
  unsigned across(unsigned index, unsigned step) const {
    return swizzled(
        start + 2 * index / line * leading + 2 * index % line + step / 8 * stride + step % 8 * line,
        line);
  }

  unsigned start, leading, stride, line;
};

float half_value(unsigned bits) {
  const unsigned size = bits & 0x7fff;
  const float value = size >= 0x7c00 ? std::bit_cast<float>(size << 13 | 0x7f800000)
                                     : std::bit_cast<float>(size << 13) * 0x1p112F;
  return (bits & 0x8000) != 0 ? -value : value;
}

unsigned with_products(const Wgmma& how, unsigned a, unsigned b, unsigned sum) {
  const auto real = [](unsigned bits) { return std::bit_cast<float>(bits); };
  const auto plus = [&](float products) { return std::bit_cast<unsigned>(real(sum) + products); };
  switch (how.operands) {
    case Operands::f16:
      return plus(half_value(a) * half_value(b) + half_value(a >> 16) * half_value(b >> 16));
    case Operands::bf16:
      return plus(real(a << 16) * real(b << 16) + real(a & 0xffff0000) * real(b & 0xffff0000));
    case Operands::tf32: return plus(real(a & 0xffffe000) * real(b & 0xffffe000));
    case Operands::bits: return sum + std::popcount(a & b);
    case Operands::bytes: break;
  }
  const auto whole = [](unsigned bits, bool is_signed) {
    return static_cast<int>(bits & 0xff) - (is_signed && (bits & 0x80) != 0 ? 256 : 0);
  };
  for (int shift = 0; shift < 32; shift += 8)
    sum += whole(a >> shift, how.is_a_signed) * whole(b >> shift, how.is_b_signed);
  return sum;
}

}  // namespace

HopperUnits& hopper_units() {
  static HopperUnits only;
  return only;
}

HopperUnits::Thread& HopperUnits::own() { return threads_[{machine().rank, machine().thread}]; }

unsigned char& HopperUnits::unfenced(unsigned rank, unsigned address) {
  unfenced_.resize(2 * size_t{kSharedWords});
  return unfenced_[rank * kSharedWords + address / 4];
}

void HopperUnits::note_write(unsigned address, unsigned bytes) {
  for (unsigned at = address; at < address + bytes; at += 4) {
    ++unfenced(machine().rank, at);
    own().unfenced.push_back(at);
  }
}

void HopperUnits::fence_async_proxy() {
  for (const unsigned address : std::exchange(own().unfenced, {}))
    --unfenced(machine().rank, address);
}

// Gives the words of the thread's two rows, and then those of its columns.
std::vector<unsigned> HopperUnits::operands_of(const Wgmma& product) {
  const unsigned rank = machine().rank;
  const auto read = [&](unsigned address, unsigned bytes) {
    unsigned bits = 0;
    std::memcpy(&bits, shared_bytes(rank, address, bytes), bytes);
    if (unfenced(rank, address) != 0) trap("a wgmma reads what no fence.proxy.async has followed");
    return bits;
  };
  const Descriptor a(product.a);
  const Descriptor b(product.b);
  const unsigned lane = machine().thread % 32;
  std::vector<unsigned> words;
  words.reserve(size_t{kDepthWords} * (2 + product.columns / 4));
  for (unsigned at = 0; at < 2 * kDepthWords; ++at)
    words.push_back(
        read(a.along(machine().thread / 32 % 4 * 16 + lane / 4 + at / 8 * 8, at % 8 * 4), 4));
  for (int at = 0; at < product.columns / 4 * kDepthWords; ++at) {
    const unsigned column = at / 16 * 8 + lane % 4 * 2 + at / 8 % 2;
    const unsigned word = at % 8;
    words.push_back(product.is_b_transposed ? read(b.across(column, 2 * word), 2) |
                                                  read(b.across(column, 2 * word + 1), 2) << 16
                                            : read(b.along(column, 4 * word), 4));
  }
  return words;
}

void HopperUnits::wgmma(const Wgmma& product) {
  Thread& thread = own();
  if (!thread.is_fenced) trap("a wgmma has no wgmma.fence before it");
  const std::span registers(static_cast<unsigned*>(product.sums), product.columns / 2);
  const auto [entry, is_new] =
      thread.held.try_emplace(product.sums, HeldSums{{registers.begin(), registers.end()}});
  if (!is_new && std::ranges::count(registers, kPoison) != std::ssize(registers))
    trap("a sum is written to while a wgmma has it");
  std::ranges::fill(registers, kPoison);
  HeldSums& sums = entry->second;
  sums.group = thread.groups;
  std::vector<unsigned> words = operands_of(product);
  for (size_t i = 0; i < registers.size(); ++i) {
    const unsigned* row = &words[i / 2 % 2 * kDepthWords];
    const unsigned* column = &words[(2 + i / 4 * 2 + i % 2) * kDepthWords];
    for (int at = 0; at < kDepthWords; ++at)
      sums.values[i] = with_products(product, row[at], column[at], sums.values[i]);
  }
  // The four lanes of one row have all columns between them.
  if (machine().thread % 32 < 4)
    thread.started.push_back({product, std::move(words), thread.groups});
}

void HopperUnits::wgmma_wait(int pending) {
  give_way();
  Thread& thread = own();
  const int end = thread.groups - pending;
  std::erase_if(thread.started, [&](const Started& each) {
    if (each.group < end && operands_of(each.product) != each.operands)
      trap("a stage is written to while a wgmma reads it");
    return each.group < end;
  });
  std::erase_if(thread.held, [&](const auto& entry) {
    if (entry.second.group >= end) return false;
    std::ranges::copy(entry.second.values, static_cast<unsigned*>(entry.first));
    thread.is_fenced = false;
    return true;
  });
}

void HopperUnits::Barrier::end_phase_if_complete() {
  if (missing > 0 || bytes != 0) return;
  missing = arrivals;
  ++phase;
}

HopperUnits::Barrier& HopperUnits::barrier_at(unsigned rank, unsigned address) {
  shared_bytes(rank, address, 8);
  const auto found = barriers_.find({rank, address});
  if (found == barriers_.end()) trap("a barrier is used before it is set up");
  return found->second;
}

void HopperUnits::barrier_init(unsigned barrier, int arrivals) {
  if (barrier % 8 != 0) trap("a barrier is not aligned");
  barriers_[{machine().rank, barrier}] = {arrivals, arrivals};
  note_write(barrier, 8);
}

void HopperUnits::barrier_arrive(unsigned barrier, int rank, int expected_bytes) {
  Barrier& own = barrier_at(rank, barrier);
  if (--own.missing < 0) trap("a barrier gets too many arrivals");
  own.bytes += expected_bytes;
  own.end_phase_if_complete();
}

bool HopperUnits::barrier_try(unsigned barrier, unsigned parity) {
  Barrier& own = barrier_at(machine().rank, barrier);
  for (const auto& [to, bytes] : std::exchange(own.copies, {})) {
    std::ranges::copy(bytes, to);
    own.bytes -= std::ssize(bytes);
    own.end_phase_if_complete();
  }
  if (own.phase % 2 != parity) return true;
  give_way();
  return false;
}

void HopperUnits::copy(const TensorCopy& copy) {
  const std::vector<char> bytes = gather_box(copy);
  const unsigned blocks = copy.blocks != 0 ? copy.blocks : 1 << machine().rank;
  for (unsigned rank = 0; blocks >> rank != 0; ++rank) {
    if ((blocks >> rank & 1) == 0) continue;
    Barrier& barrier = barrier_at(rank, copy.barrier);
    if (unfenced(rank, copy.barrier) != 0)
      trap("a copy counts on a barrier that no fence has followed");
    char* to = shared_bytes(rank, copy.to, bytes.size());
    std::fill_n(reinterpret_cast<unsigned*>(to), bytes.size() / 4, kPoison);
    barrier.copies.emplace_back(to, bytes);
  }
}

void HopperUnits::end_cluster() {
  for (const auto& [key, thread] : threads_) {
    if (!thread.held.empty()) trap("a thread ends without waiting for its wgmma");
    for (const unsigned address : thread.unfenced) unfenced(key.first, address) = 0;
  }
  for (const auto& [key, barrier] : barriers_) {
    if (!barrier.copies.empty()) trap("a block ends while a copy to it is under way");
  }
  threads_.clear();
  barriers_.clear();
}

}  // namespace hone::emulator
