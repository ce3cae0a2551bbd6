cmake_minimum_required(VERSION 3.25)
project(Hone VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Finds the fastest correct convolution and GEMM kernels")

option(HONE_TESTS "Build the tests" ON)
option(HONE_WERROR "Treat warnings as errors" OFF)
option(HONE_FUZZ "Link the fuzz target with libFuzzer" OFF)
set(HONE_ONEDNN_PREFIX "" CACHE PATH "Where oneDNN 3 is installed; builds hone-bench if set")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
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
# The reference must round alike on every processor, and GCC's notes on Arm's ABI concern no caller here.
add_compile_options(-ffp-contract=off -Wno-psabi)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_path(OPENCL_HEADERS CL/cl.h REQUIRED)
find_package(SQLite3 3.37 REQUIRED)
pkg_check_modules(GRPC REQUIRED IMPORTED_TARGET grpc++ protobuf)
pkg_check_modules(ZIP REQUIRED IMPORTED_TARGET libzip)
# ONNX's own CMake package would look for Protocol Buffers a second way.
find_library(ONNX_LIBRARY onnx REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET protobuf)
add_library(hone_onnx INTERFACE)
target_compile_definitions(hone_onnx INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
target_link_libraries(hone_onnx INTERFACE ${ONNX_LIBRARY} ${ONNX_PROTO_LIBRARY} PkgConfig::PROTOBUF)

include(GNUInstallDirs)
include(cmake/embed.cmake)
include(cmake/layers.cmake)

add_subdirectory(base)
add_subdirectory(schema)
add_subdirectory(kernels)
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
