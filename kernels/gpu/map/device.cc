// A map. A row is the elements that are reduced together, and LANES threads share one:
//
//   for each level of reductions
//     each lane goes over its elements, computes what the reductions read, and sums that up
//     the lanes join their sums in a fixed order
//   each lane computes its elements of the output
//
// Nothing waits in memory, so a value that two passes need is computed twice. Without reductions a
// row is one element, and a thread has UNROLL of them.
//
// The map comes as lists. Each use of one has a constant index, and so leaves no trace in the code.
#include "kernels/gpu/map/functions.h"

// The tables fold away only in functions that are inlined, which OpenCL's compilers may decline.
#ifdef __OPENCL_VERSION__
#undef INLINE
#define INLINE static inline __attribute__((always_inline))
#endif

TABLE long kSizes[] = {SIZES};
TABLE long kStrides[] = {STRIDES};
TABLE long kFunctions[] = {FUNCTIONS};
TABLE long kTypes[] = {TYPES};
TABLE long kOperands[] = {OPERANDS};
TABLE long kNumbers[] = {NUMBERS};
TABLE long kLevels[] = {LEVELS};
TABLE long kVaries[] = {VARIES};

// A compiler may decline to unroll a loop that is long before its constants are known.
#define ONE(n, count, call) \
  if ((n) < (count)) call((n) < (count) ? (n) : 0);
#define TWO(n, count, call) ONE(n, count, call) ONE((n) + 1, count, call)
#define FOUR(n, count, call) TWO(n, count, call) TWO((n) + 2, count, call)
#define EIGHT(n, count, call) FOUR(n, count, call) FOUR((n) + 4, count, call)
#define SIXTEEN(n, count, call) EIGHT(n, count, call) EIGHT((n) + 8, count, call)
#define EACH_VALUE(call)    \
  SIXTEEN(0, VALUES, call)  \
  SIXTEEN(16, VALUES, call) \
  SIXTEEN(32, VALUES, call) SIXTEEN(48, VALUES, call) SIXTEEN(64, VALUES, call)

#define BLOCK_ROWS (THREADS / LANES)
#define LANE_STRIDE (ROWS_ARE_INNER ? BLOCK_ROWS : 1)

typedef struct {
  GLOBAL const char* inputs[12];
  Index row;
  Value values[VALUES];
} Row;

// The kept axes come first. The output is the operand after the inputs.
INLINE Index offset_of(int operand, Index row, Index element) {
  Index offset = 0;
  UNROLL_ALL for (int axis = AXES - 1; axis >= 0; --axis) {
    Index* number = axis < KEPT_AXES ? &row : &element;
    const bool is_outermost = axis == 0 || axis == KEPT_AXES;
    offset += (is_outermost ? *number : take(number, kSizes[axis])) *
              (Index)kStrides[operand * AXES + axis];
  }
  return offset;
}

INLINE Value value_of(const Row* row, int n, Index element) {
  const int type = kTypes[n];
  const Value number = {float_of((Word)kNumbers[n]), kNumbers[n]};
  if (n < INPUTS) return read_value(type, row->inputs[n], offset_of(n, row->row, element));
  if (kFunctions[n] == kConstant) return number;
  const int first = kOperands[3 * n];
  const Value a = row->values[first];
  const Value b = row->values[kOperands[3 * n + 1]];
  const Value c = row->values[kOperands[3 * n + 2]];
  if (kFunctions[n] == kWhere) return a.whole != 0 ? b : c;
  return kFunctions[n] == kCast ? cast_to(type, kTypes[first], a)
                                : applied(kFunctions[n], kTypes[first], a, b);
}

INLINE void compute(Row* row, int n, Index element, bool is_due) {
  if (is_due) row->values[n] = value_of(row, n, element);
}

// Computes the values of the whole row that a level of reductions has made known.
INLINE void compute_row(Row* row, int level){
#define COMPUTE_FOR_ROW(n) \
  compute(row, n, 0, !kVaries[n] && kLevels[n] == level && kFunctions[n] < kSum)
    EACH_VALUE(COMPUTE_FOR_ROW)}

INLINE void compute_element(Row* row, int level, Index element){
#define COMPUTE_FOR_ELEMENT(n) compute(row, n, element, kVaries[n] && kLevels[n] <= level)
    EACH_VALUE(COMPUTE_FOR_ELEMENT)}

INLINE bool ends_pass(int n, int pass) {
  return kFunctions[n] >= kSum && kLevels[n] == pass + 1;
}

INLINE void start(Value* sums, int n, int pass) {
  if (ends_pass(n, pass)) sums[n] = identity_of(kFunctions[n], kTypes[n]);
}
INLINE void add(Value* sums, int n, int pass, const Value* term) {
  if (ends_pass(n, pass)) sums[n] = combined(kFunctions[n], kTypes[n], sums[n], *term);
}

// Every lane gets the result of all.
INLINE void join_lanes(Value* sums, int n, int pass, int lane, LOCAL Word* parts) {
  UNROLL_BY(1) for (int gap = ends_pass(n, pass) ? LANES / 2 : 0; gap > 0; gap /= 2) {
    const int own = thread_number();
    const int other = own + ((lane & gap) != 0 ? -gap : gap) * LANE_STRIDE;
    synchronise();
    parts[own] = is_real(kTypes[n]) ? bits_of(sums[n].real) : (Word)sums[n].whole;
    if (!is_real(kTypes[n])) parts[THREADS + own] = (Word)(sums[n].whole >> 32);
    synchronise();
    const Value theirs = {float_of(parts[other]),
                          is_real(kTypes[n])
                              ? 0
                              : (long)((unsigned long)parts[THREADS + other] << 32 | parts[other])};
    add(sums, n, pass, &theirs);
  }
}

// A long sum is cut into chains, which keeps its rounding errors small.
// NOLINTNEXTLINE(readability-function-size): EACH_VALUE repeats each line for every value.
INLINE void reduce(Row* row, int pass, int lane, LOCAL Word* parts) {
  Value chains[VALUES];
#define START_TOTAL(n) start(row->values, n, pass)
#define START_CHAIN(n) start(chains, n, pass)
#define ADD_TERM(n) add(chains, n, pass, &row->values[kOperands[3 * (n)]])
#define ADD_CHAIN(n) add(row->values, n, pass, &chains[n])
#define JOIN_LANES(n) join_lanes(row->values, n, pass, lane, parts)
  EACH_VALUE(START_TOTAL)
  UNROLL_BY(1) for (Index first = lane; first < LENGTH; first += CHAIN * LANES) {
    EACH_VALUE(START_CHAIN)
    const Index end = least(LENGTH, first + CHAIN * LANES);
    UNROLL_BY(UNROLL) for (Index element = first; element < end; element += LANES) {
      compute_element(row, pass, element);
      EACH_VALUE(ADD_TERM)
    }
    EACH_VALUE(ADD_CHAIN)
  }
  EACH_VALUE(JOIN_LANES)
  compute_row(row, pass + 1);
}

// A part of a cl_mem can start only at a coarse multiple. The rest of its offset comes as a skip.
#ifdef TAKES_SKIPS
#define SKIPS                                                                                \
  , int output_skip, int a_skip, int b_skip, int c_skip, int d_skip, int e_skip, int f_skip, \
      int g_skip, int h_skip, int i_skip, int j_skip, int k_skip, int l_skip
#define AT(buffer) ((buffer) + buffer##_skip)
#else
#define SKIPS
#define AT(buffer) (buffer)
#endif

KERNEL(THREADS)
map(GLOBAL char* output, GLOBAL const char* a, GLOBAL const char* b, GLOBAL const char* c,
    GLOBAL const char* d, GLOBAL const char* e, GLOBAL const char* f, GLOBAL const char* g,
    GLOBAL const char* h, GLOBAL const char* i, GLOBAL const char* j, GLOBAL const char* k,
    GLOBAL const char* l SKIPS) {
  output = AT(output);
  SHARED_WORDS(parts, LANES > 1 ? 2 * THREADS : 1);
  const int lane = thread_number() / LANE_STRIDE % LANES;
  const Index first = block_number() * BLOCK_ROWS * ROWS_PER_THREAD +
                      thread_number() / (ROWS_ARE_INNER ? 1 : LANES) % BLOCK_ROWS;
  Row row = {{AT(a), AT(b), AT(c), AT(d), AT(e), AT(f), AT(g), AT(h), AT(i), AT(j), AT(k), AT(l)},
             0,
             {{0, 0}}};
  Value results[ROWS_PER_THREAD];
  // All loads come before the first store, and so are under way together.
  UNROLL_ALL for (int own = 0; own < ROWS_PER_THREAD; ++own) {
    row.row = least(first + own * BLOCK_ROWS, ROWS - 1);
    compute_row(&row, 0);
#define REDUCE(pass) reduce(&row, pass, lane, parts)
    EIGHT(0, PASSES, REDUCE)
    results[own] = row.values[VALUES - 1];
  }
  UNROLL_ALL for (int own = 0; own < ROWS_PER_THREAD; ++own) {
    const Index number = first + own * BLOCK_ROWS;
    if (number >= ROWS) return;
    if (!kVaries[VALUES - 1] && lane == 0)
      write_value(kTypes[VALUES - 1], output, offset_of(INPUTS, number, 0), results[own]);
  }
  if (!kVaries[VALUES - 1]) return;
  UNROLL_BY(UNROLL) for (Index element = lane; element < LENGTH; element += LANES) {
    compute_element(&row, PASSES, element);
    write_value(kTypes[VALUES - 1], output, offset_of(INPUTS, first, element),
                row.values[VALUES - 1]);
  }
}
