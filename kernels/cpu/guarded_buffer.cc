#include "kernels/cpu/guarded_buffer.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

#include "base/numbers.h"
#include "kernels/cpu/huge_pages.h"
#include "kernels/verify/seeded_reference.h"

namespace hone::cpu {
namespace {

// Wide enough that running a few rows past a tensor does not land in its neighbour.
constexpr int64_t kUnmappedBytes = 1 << 20;
constexpr int64_t kPoisonBytes = 4096;

uint32_t* words_at(std::byte* address) { return reinterpret_cast<uint32_t*>(address); }

}  // namespace

GuardedBuffer::GuardedBuffer(int64_t bytes, int64_t alignment)
    : size_(bytes), alignment_(alignment) {
  const int64_t page = is_worth_huge_pages(bytes) ? kHugePageBytes : sysconf(_SC_PAGESIZE);
  const int64_t accessible = round_up(bytes + 2 * kPoisonBytes, page);
  const size_t total = accessible + 2 * kUnmappedBytes + page;
  void* mapping = mmap(nullptr, total, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = {static_cast<std::byte*>(mapping), Unmap{total}};
  begin_ = mapping_.get() + kUnmappedBytes;
  begin_ += -reinterpret_cast<uintptr_t>(begin_) % page;
  end_ = begin_ + accessible;
  if (page == kHugePageBytes) madvise(begin_, accessible, MADV_HUGEPAGE);
  if (mprotect(begin_, accessible, PROT_READ | PROT_WRITE) != 0) throw std::bad_alloc();
  reset(Placement::aligned);
}

void GuardedBuffer::reset(Placement placement) {
  std::fill(words_at(begin_), words_at(end_), kPoison);
  data_ = begin_ + kPoisonBytes;
  if (placement == Placement::misaligned) data_ += alignment_;
  if (placement == Placement::at_the_end)
    data_ = end_ - round_up(static_cast<int64_t>(size_), alignment_);
}

void GuardedBuffer::release() { madvise(begin_, end_ - begin_, MADV_DONTNEED); }

bool GuardedBuffer::guards_are_intact() const {
  return is_poison({begin_, data_}, 0) && is_poison({data_ + size_, end_}, data_ + size_ - begin_);
}

}  // namespace hone::cpu
