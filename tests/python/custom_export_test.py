"""Exports of users' own kernels, from C programs that know nothing of Hone."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from custom import EMULATED, EXAMPLES, answer, knob, refusal, run, write_kernel

INTO = ["--name", "k", "--out", "out"]
PRELUDE = """
#include <stdio.h>
#include <stdlib.h>
#include "k.h"
#define CHECK(status) if ((status) != 0) exit(__LINE__)
"""


def output_of(program, *libraries, folder="out", env=None):
    Path("user.c").write_text(PRELUDE + program)
    link = [f"-L{folder}", "-lk", f"-Wl,-rpath,{Path(folder).resolve()}", *libraries]
    flags = ["-std=c11", "-Wall", "-Werror", "-Iout"]
    subprocess.run(["cc", *flags, "user.c", "-o", "user", *link], check=True, timeout=300)
    return subprocess.check_output(["./user"], env=env, timeout=300)


def test_each_size_keeps_its_own_code_beside_a_layer_and_cmake_builds_the_same():
    # Were the two joined in one library, the linker would keep one of these inline functions.
    source = """__attribute__((noinline)) inline int count() { return COUNT; }
        void scale(float* y, const float* x, int) {
          for (int i = 0; i < count(); ++i) y[i] += 2 * x[i]; }"""
    write_kernel(source=source, knobs=[knob("K", "[0]"), knob("COUNT", "[ProblemSize[0]]")])
    answer("tune", "k.json", "--size", "4")
    manifest = answer("export", "kernel name=scale", "gemm m=1 n=1 k=1", "--size", "4,6", *INTO)
    tuned, borrowed, layer = manifest["kernels"]
    assert (tuned["match"], borrowed["match"], borrowed["checked"]) == ("exact", "nearest", True)
    assert borrowed["arguments"][1:] == [
        {"name": "x", "dtype": "float32", "access": "ReadOnly", "elements": 6, "bytes": 24},
        {"name": "n", "dtype": "int32", "value": 6},
    ]
    assert layer["prefix"] == "k_2"
    program = """
        int main(void) {
          _Alignas(16) float x[8] = {1, 1, 1, 1, 1, 1, 1, 1}, y[8] = {0};
          CHECK(!k_0_supported() || !k_2_supported());
          CHECK(k_0_run(y, x));
          CHECK(k_1_run(y, x));
          printf("%g %g %g; %s", y[3], y[5], y[6], k_error(k_0_run(y + 1, x)));
          return k_0_run(y, NULL) != 10008;
        }"""
    expected = b"4 2 0; an array is null, or is not aligned to 16 bytes"
    shutil.copytree("out", "moved")
    shutil.rmtree("out/k_kernels")
    assert output_of(program, folder="moved") == expected
    for step in [["-G", "Ninja", "-S", "moved", "-B", "built"], ["--build", "built"]]:
        subprocess.run(["cmake", *step], check=True, timeout=300)
    assert output_of(program, folder="built") == expected


def test_the_cuda_example_exports_with_its_constant_memory():
    answer("export", EXAMPLES / "blur.json", "--size", "5x3", *INTO, env=EMULATED)
    program = """
        #include <dlfcn.h>
        #define DRIVER(symbol, ...) \\
          CHECK(((int (*)())dlsym(dlopen("libcuda.so.1", RTLD_NOW), #symbol))(__VA_ARGS__))
        static float* counting(size_t count) {
          float values[63], *memory;
          for (int i = 0; i < 63; ++i) values[i] = i;
          DRIVER(cuMemAlloc_v2, &memory, 4 * count);
          DRIVER(cuMemcpyHtoD_v2, memory, values, 4 * count);
          return memory;
        }
        int main(void) {
          void* context;
          DRIVER(cuInit, 0);
          DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
          DRIVER(cuCtxPushCurrent_v2, context);
          k_kernel* kernel;
          float result[15], *to = counting(15);
          CHECK(k_create(&kernel));
          CHECK(k_run(kernel, to, counting(63), counting(25), NULL));
          DRIVER(cuMemcpyDtoH_v2, result, to, sizeof result);
          fwrite(result, sizeof result, 1, stdout);
          return k_destroy(kernel);
        }"""
    windows = np.lib.stride_tricks.sliding_window_view(np.arange(63).reshape(7, 9), (5, 5))
    expected = windows.reshape(15, 25) @ np.arange(25)
    result = np.frombuffer(output_of(program, "-ldl", env=EMULATED), "f4")
    np.testing.assert_array_equal(result, expected)


def test_the_opencl_example_exports_with_its_numbers_and_its_local_memory():
    if "opencl-" not in run("doctor").stdout:
        pytest.skip("there is no OpenCL device")
    answer("export", EXAMPLES / "matvec.json", "--size", "2x3", *INTO)
    program = """
        #define CL_TARGET_OPENCL_VERSION 120
        #include <CL/cl.h>
        int main(void) {
          cl_platform_id platform;
          cl_device_id device;
          CHECK(clGetPlatformIDs(1, &platform, NULL));
          CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
          cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
          cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
          float y[] = {100, 200}, a[] = {1, 2, 3, 4, 5, 6}, x[] = {2, 4, 6};
          #define COPY(of) clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof of, of, NULL)
          cl_mem sums = COPY(y);
          k_kernel* kernel;
          CHECK(k_create(&kernel, queue));
          CHECK(k_run(kernel, sums, COPY(a), COPY(x), queue));
          CHECK(clEnqueueReadBuffer(queue, sums, CL_TRUE, 0, sizeof y, y, 0, NULL, NULL));
          printf("%g %g", y[0], y[1]);
          return k_destroy(kernel);
        }"""
    assert output_of(program, "-lOpenCL") == b"114 232"
    both = [EXAMPLES / "matvec.json", EXAMPLES / "transpose.json"]
    assert "a library is for one back end" in refusal("export", *both, *INTO)
