find_package(GTest REQUIRED)
include(GoogleTest)

# The tests spend their time in kernels and compilers, and would spend more in the optimiser.
add_compile_options(-O0)

# The tests write models in ONNX's text syntax. Its own CMake package would look for Protocol Buffers a
# second way.
find_library(ONNX_LIBRARY onnx REQUIRED)
find_library(ONNX_PROTO_LIBRARY onnx_proto REQUIRED)
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET protobuf)
add_library(hone_onnx INTERFACE)
target_compile_definitions(hone_onnx INTERFACE ONNX_NAMESPACE=onnx ONNX_ML=1)
target_link_libraries(hone_onnx INTERFACE ${ONNX_LIBRARY} ${ONNX_PROTO_LIBRARY} PkgConfig::PROTOBUF)

hone_glob(sources support/*.cc)
list(FILTER sources EXCLUDE REGEX "/source_path\\.cc$")
hone_layer(hone_test_support ${sources})
target_link_libraries(hone_test_support PUBLIC hone_client hone_worker libhone GTest::gmock
                      PRIVATE hone_onnx PkgConfig::ZIP)
target_sources(hone_test_support PRIVATE support/source_path.cc)
set_source_files_properties(support/source_path.cc PROPERTIES
  COMPILE_DEFINITIONS HONE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB tests CONFIGURE_DEPENDS */*_test.cc)
# This one includes NVIDIA's headers, whose names no other may see.
list(FILTER tests EXCLUDE REGEX "/declarations_test\\.cc$")
add_executable(hone-tests cuda/declarations_test.cc)
hone_sources(hone-tests ${tests})
target_link_libraries(hone-tests PRIVATE
  hone_test_support hone_client hone_server hone_worker GTest::gtest_main hone_httplib)
add_subdirectory(cuda/emulator)
add_dependencies(hone-tests hone hone_stand_in deploy-c deploy-cpp)
# Without the toolkit's headers, the test that holds Hone's declarations to them skips.
find_path(CUDA_HEADERS cudaTypedefs.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include)
if(CUDA_HEADERS)
  target_include_directories(hone-tests SYSTEM PRIVATE ${CUDA_HEADERS})
endif()
# Workers on one host take turns on its cores and GPUs. So a test that holds them for long, or that has
# a deadline on the emulated GPU, runs alone.
set(alone "Cuda.AStickyError*:Cuda.TheBundle*:Mishaps.AJobThatWaits*")
# So does this one, since a race on a busy host is run a second time.
string(APPEND alone ":EvaluatorTest.AClearlySlow*")
# These compile many kernels, run under an emulator or start programs, and scripts/check leaves them out.
set(slow "*/*:Board.*:Cuda.*:Deploy.*:Families.*:Fleet.*:Libhone.*:LocalTuning.*:Mishaps.*:OnOpenCl.*:OpenCl.*")
string(APPEND slow ":Arm.*:Outputs.*:PlainSums.*:ModelCommands.*:DeviceQueue.*:EvaluatorTest.*:Upgrade.*:ReleasedFiles.*")
string(APPEND slow ":CompiledModel.*:CudaModel.*:OnReferee.*:RangedCommands.*")
# Hone's compile cache and PoCL's are those of scripts/cache-folder. PoCL would compile each kernel a second
# time for the size of its groups, which changes nothing but its speed.
execute_process(COMMAND bash -c ". scripts/cache-folder && printf %s \"$HONE_CHECKS_CACHE\""
                WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE cache)
set(cache XDG_CACHE_HOME=${cache})
set(settings ENVIRONMENT ${cache} ENVIRONMENT_MODIFICATION POCL_WORK_GROUP_SPECIALIZATION=set:0)
function(hone_tests filter)
  gtest_discover_tests(hone-tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES TEST_FILTER ${filter}
                       PROPERTIES ${settings} ${ARGN})
endfunction()
hone_tests(-${slow}:${alone} LABELS quick)
hone_tests(${slow}-${alone})
hone_tests(${alone} RUN_SERIAL ON)

foreach(name IN ITEMS charts command_line cuda_model custom custom_export custom_run dashboard decoder model package provider ranges stock_client t1 torch torch_calls
                      torch_fidelity torch_rules transformer write_only)
  add_test(NAME Python.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run ${name}_test.py)
  set_tests_properties(Python.${name} PROPERTIES ${settings} SKIP_RETURN_CODE 77)
  set_property(TEST Python.${name} APPEND PROPERTY ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/site)
endforeach()

add_test(NAME Soak.Short COMMAND hone-soak --kills 12)
add_test(NAME PowerCuts.Short COMMAND hone-power-cuts --cuts 200 --seed 1)
add_test(NAME PowerCuts.ALyingDiskIsFoundOut COMMAND hone-power-cuts --cuts 200 --seed 1 --lying-disk)
set_tests_properties(Soak.Short PowerCuts.Short PowerCuts.ALyingDiskIsFoundOut PROPERTIES ${settings})
set_tests_properties(PowerCuts.ALyingDiskIsFoundOut PROPERTIES PASS_REGULAR_EXPRESSION "after cut [0-9]+, ")

add_executable(hone-print-constants EXCLUDE_FROM_ALL kernels/print_constants.cc)
target_link_libraries(hone-print-constants PRIVATE hone_kernels)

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
