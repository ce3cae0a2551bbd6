cmake_minimum_required(VERSION 3.25)
project(Hone VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Finds the fastest correct convolution and GEMM kernels")

option(HONE_TESTS "Build the tests" ON)
option(HONE_WERROR "Treat warnings as errors" OFF)
option(HONE_UNITY "Compile the files of a folder together, which is several times faster" ON)
option(HONE_STATIC_RUNTIME "Give libhone its own C++ runtime, for a compiler that is newer than the system's" OFF)
option(HONE_FUZZ "Link the fuzz target with libFuzzer" OFF)
set(HONE_PEERS "" CACHE PATH "What `scripts/conda-tools peers` prints; builds the benchmarks against peers if set")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# The scan for modules, of which there are none, would preprocess every file once more.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The layers also go into libhone, which exports its C functions and nothing else.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${CCACHE})
endif()

# Aggregates are filled by name throughout, and members left out take their declared defaults.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    $<$<BOOL:${HONE_WERROR}>:-Werror>)
# The checks hold the code to GCC 12's warnings, and a later one's must not stop a user's build. From
# version 13 on, those below are raised on correct uses of the standard library.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_compile_options(-Wno-error -Wno-array-bounds $<$<COMPILE_LANGUAGE:CXX>:-Wno-dangling-reference>
                      -Wno-free-nonheap-object -Wno-stringop-overflow)
endif()
# The reference must round alike on every processor, and GCC's notes on Arm's ABI concern no caller here.
add_compile_options(-ffp-contract=off -Wno-psabi)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(Eigen3 REQUIRED NO_MODULE)
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)
find_path(DLPACK_HEADERS dlpack/dlpack.h REQUIRED)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.37)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++ protobuf)
pkg_check_modules(CRYPTO REQUIRED IMPORTED_TARGET libcrypto>=3)
include(cmake/httplib.cmake)
pkg_check_modules(SECCOMP REQUIRED IMPORTED_TARGET libseccomp)
find_library(GRPC_REFLECTION_LIBRARY grpc++_reflection REQUIRED)
find_library(PROMETHEUS_LIBRARY prometheus-cpp-core REQUIRED)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)

include(GNUInstallDirs)
include(cmake/embed.cmake)
include(cmake/layers.cmake)

add_subdirectory(base)
add_subdirectory(schema)
add_subdirectory(store)
add_subdirectory(kernels)
add_subdirectory(graph)
add_subdirectory(report)
add_subdirectory(server)
add_subdirectory(worker)
add_subdirectory(client)
if(HONE_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
add_subdirectory(bench)
include(cmake/install.cmake)
