// Launches an exported kernel on the CPU. It stands alone, because exported libraries get a copy.
#pragma once

#include "../../runtime/integer_limits.h"
#include "../cpuid.h"
#include "../openmp.h"

// These are the functions' first versions, so that a library that was built on a newer system loads
// on an older one.
#if defined(__GLIBC__)
#if defined(__aarch64__)
#define HONE_FIRST_VERSION(name) ".symver " #name "," #name "@GLIBC_2.17\n"
#else
#define HONE_FIRST_VERSION(name) ".symver " #name "," #name "@GLIBC_2.2.5\n"
#endif
__asm__(HONE_FIRST_VERSION(pthread_create));
__asm__(HONE_FIRST_VERSION(pthread_join));
__asm__(HONE_FIRST_VERSION(pthread_key_create));
__asm__(HONE_FIRST_VERSION(pthread_getspecific));
__asm__(HONE_FIRST_VERSION(pthread_setspecific));
__asm__(HONE_FIRST_VERSION(pthread_once));
#endif

// These are weak, so that the library needs no OpenMP runtime, and finds the one that its program
// has.
extern "C" {
__attribute__((weak)) void GOMP_parallel(void (*)(void*), void*, unsigned, unsigned);
__attribute__((weak)) int omp_get_thread_num();
__attribute__((weak)) int omp_in_parallel();
__attribute__((weak)) int omp_get_proc_bind();
__attribute__((weak)) int omp_pause_resource_all(int);
}

namespace hone_cpu {

static inline void launch_steps(const Entry* entries, const hone_launch::Step* steps, int first,
                                int end, const void* const* buffers, const hone_threads* given) {
  const OpenMp openmp{GOMP_parallel, omp_get_thread_num, omp_in_parallel, omp_get_proc_bind,
                      omp_pause_resource_all};
  const hone_threads threads = given != nullptr ? *given : openmp.default_threads();
  launch_stage(entries, steps, first, end, buffers, threads);
}

}  // namespace hone_cpu
