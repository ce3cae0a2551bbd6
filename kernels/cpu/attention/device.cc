// Fused attention, which keeps only one block of scores at a time and a running softmax. Each
// head's rows are cut evenly into blocks of whole vectors (many_rows.h). Up to FEW_ROWS that are
// left over go one by one (few_rows.h). A task has a run of those pieces.
#include "kernels/cpu/attention/few_rows.h"
#include "kernels/cpu/attention/many_rows.h"

namespace {

static_assert(sizeof(ManyRowsScratch) <= SCRATCH_BYTES && sizeof(FewRowsScratch) <= SCRATCH_BYTES);

struct Pieces {
  Index rows;
  Index few;
  Index vectors;
  Index blocks;

  constexpr explicit Pieces(Index q)
      : rows(q * kGroup),
        few(rows % kLanes <= FEW_ROWS ? rows % kLanes : 0),
        vectors(ceil_div(rows - few, kLanes)),
        blocks(ceil_div(vectors, VECTORS_PER_TILE)) {}

  constexpr Index count() const { return blocks + (few > 0 ? 1 : 0); }
};

constexpr bool can_occur(Index width) {
  const Pieces fixed(Q);
  if (Q_AT >= 0) return width <= ceil_div(Q * kGroup, kLanes);
  return fixed.blocks > 0 &&
         (width == fixed.vectors / fixed.blocks || width == ceil_div(fixed.vectors, fixed.blocks));
}

HONE_INLINE void attend(const Head& head, const Pieces& pieces, Index piece, void* scratch) {
  if constexpr (Q_AT >= 0 ? FEW_ROWS > 0 : Pieces(Q).few > 0) {
    if (piece == pieces.blocks)
      return attend_one_by_one(head, {pieces.rows - pieces.few, pieces.rows},
                               *static_cast<FewRowsScratch*>(scratch));
  }
  // With a causal mask the later blocks have more keys. So the two ends take turns, and every run
  // of blocks has about the same work.
  if (CAUSAL != 0 && kTasks > 1) piece = piece % 2 == 0 ? piece / 2 : pieces.blocks - 1 - piece / 2;
  const Range vectors = share_of(pieces.vectors, piece, max(pieces.blocks, 1));
  count_to<VECTORS_PER_TILE + 1, 1>([&](auto width) HONE_INLINED {
    constexpr Index kWidth = decltype(width)::kValue;
    if constexpr (can_occur(kWidth)) {
      if (vectors.end - vectors.begin != kWidth) return;
      ManyRows<kWidth>::attend(head,
                               {vectors.begin * kLanes, min(vectors.end * kLanes, pieces.rows)},
                               *static_cast<ManyRowsScratch*>(scratch));
    }
  });
}

}  // namespace

HONE_ENTRY void hone_run(void* const* arguments, Index task, Index thread) {
  const Index q = chosen<Q_AT>(arguments[kSizes], Q);
  const Index kv = chosen<KV_AT>(arguments[kSizes], KV);
  const Pieces pieces(q);
  const Range share = share_of(
      chosen<BATCH_AT>(arguments[kSizes], BATCH) * KV_HEADS * pieces.count(), task, kTasks);
  for (Index unit = share.begin; unit < share.end; ++unit) {
    const Index head = unit / pieces.count();
    attend({arguments, head / KV_HEADS, head % KV_HEADS, q, kv}, pieces, unit % pieces.count(),
           static_cast<char*>(arguments[kScratch]) + thread * SCRATCH_BYTES);
  }
}
