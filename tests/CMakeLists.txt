find_package(GTest REQUIRED)
include(GoogleTest)

hone_layer(hone_test_support support/arrays.cc support/boards.cc support/deployment.cc support/dice.cc
  support/gpus.cc support/kernel_checks.cc support/models.cc support/programs.cc support/support.cc)
target_link_libraries(hone_test_support PUBLIC hone_client hone_worker libhone GTest::gmock
                      PRIVATE hone_onnx PkgConfig::ZIP)
target_compile_definitions(hone_test_support PUBLIC HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB tests CONFIGURE_DEPENDS */*_test.cc)
add_executable(hone-tests ${tests})
target_link_libraries(hone-tests PRIVATE
  hone_test_support hone_client hone_server hone_worker GTest::gtest_main PkgConfig::HTTP)
# The launchers include a header that lies beside them in an export.
set_source_files_properties(cuda/declarations_test.cc PROPERTIES
  INCLUDE_DIRECTORIES ${PROJECT_SOURCE_DIR}/kernels)
add_subdirectory(cuda/emulator)
add_dependencies(hone-tests hone hone_stand_in deploy-c deploy-cpp)
# Without the toolkit's headers, the test that holds Hone's declarations to them skips.
find_path(CUDA_HEADERS cudaTypedefs.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_HEADERS)
  target_include_directories(hone-tests SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
# The tests spend their time in kernels and compilers, and would spend more in the optimiser.
set_source_files_properties(${tests} PROPERTIES COMPILE_OPTIONS -O0)
# Workers on one host take turns on its cores and GPUs. So a test that holds them for long, or that has
# a deadline on the emulated GPU, runs alone.
set(alone "Cuda.AStickyError*:Cuda.TheBundle*:Mishaps.AJobThatWaits*")
# Hone's compile cache, and PoCL's.
set(cache XDG_CACHE_HOME=${CMAKE_CURRENT_BINARY_DIR}/cache)
gtest_discover_tests(hone-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER -${alone}
  PROPERTIES ENVIRONMENT ${cache})
gtest_discover_tests(hone-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${alone}
  PROPERTIES ENVIRONMENT ${cache} RUN_SERIAL ON)

foreach(name IN ITEMS custom dashboard package stock_client t1 torch torch_fidelity write_only)
  add_test(NAME Python.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run ${name}_test.py)
  set_tests_properties(Python.${name} PROPERTIES
    ENVIRONMENT "${cache};PYTHONPATH=${PROJECT_BINARY_DIR}/site" SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME Soak.Short COMMAND hone-soak --kills 12)
set_tests_properties(Soak.Short PROPERTIES ENVIRONMENT ${cache})

# Compiled in every build, so that they keep up with the parsers.
add_executable(hone-fuzz-seeds fuzz/seeds.cc)
target_link_libraries(hone-fuzz-seeds PRIVATE hone_test_support hone_rpc)
add_library(hone_fuzz OBJECT fuzz/parsers.cc)
target_link_libraries(hone_fuzz PUBLIC hone_import hone_server)
if(HONE_FUZZ)
  add_executable(hone-fuzz ${PROJECT_SOURCE_DIR}/client/libhone/request.cc)
  target_link_libraries(hone-fuzz PRIVATE hone_fuzz)
  target_link_options(hone-fuzz PRIVATE -fsanitize=fuzzer)
endif()
