// Asks the processor for a feature. It stands alone, because exported libraries get a copy.
#pragma once

#if defined(__x86_64__)
#include <cpuid.h>

// Tells whether this bit of CPUID is set, and the operating system saves the registers in `state`.
static inline bool hone_cpu_has(unsigned leaf, unsigned subleaf, unsigned word, unsigned bit,
                                unsigned state) {
  unsigned words[4] = {};
  unsigned saved = 0;
  unsigned saved_high = 0;
  if (__get_cpuid(1, &words[0], &words[1], &words[2], &words[3]) != 0 &&
      (words[2] & bit_OSXSAVE) != 0) {
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(saved_high) : "c"(0));
  }
  return (saved & state) == state &&
         __get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]) != 0 &&
         (words[word] >> bit & 1) != 0;
}
#else
#include <sys/auxv.h>

// Tells whether this bit is set in an entry of Linux's auxiliary vector.
static inline bool hone_cpu_has(unsigned entry, unsigned, unsigned, unsigned bit, unsigned) {
  return (getauxval(entry) >> bit & 1) != 0;
}
#endif
