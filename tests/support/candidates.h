// Candidates that misbehave on purpose.
#pragma once

#include "schema/lease.h"
#include "schema/ops/gemm.h"
#include "schema/workload_text.h"

namespace hone::test {

// A right GEMM with so many rows of four, followed by `fault`. That may read `calls`, and for four
// rows `timed`, which leaves out the runs that verify it.
inline LeaseEntry candidate(const std::string& fault, int64_t rows = 4) {
  const std::string source = fmt::format("const int rows = {};", rows) + R"(
    extern "C" void _exit(int);
    extern "C" int raise(int), usleep(unsigned);
    extern "C" int open(const char*, int, ...), close(int), sched_getaffinity(int, long, void*);
    extern "C" long write(int, const void*, long);
    static int calls;
    extern "C" __attribute__((visibility("default"))) void entry(void* const* arguments) {
      float *a = (float*)arguments[0], *b = (float*)arguments[1];
      volatile float* out = (float*)arguments[2];
      const float unwritten = out[5];
      for (int i = 0; i < rows * 4; ++i) {
        float sum = 0;
        for (int k = 0; k < 4; ++k) sum += a[i / 4 * 4 + k] * b[k * 4 + i % 4];
        out[i] = sum;
      }
      ++calls;
      [[maybe_unused]] const int timed = calls - 11;
  )" + fault + "}";
  return {{.code = {"a.cc", {{"a.cc", source}}},
           .buffers = {{"a", Role::input, rows * 16},
                       {"b", Role::weights, 64},
                       {"out", Role::output, rows * 16}},
           .run = {{"entry", {"a", "b", "out"}}},
           .workload = {Gemm{.m = rows, .n = 4, .k = 4}}}};
}

}  // namespace hone::test
