hone_glob(sources *.cc */*.cc)
list(FILTER sources EXCLUDE REGEX "/self_test\\.cc$")
hone_layer(hone_worker ${sources})
target_link_libraries(hone_worker PUBLIC hone_kernels PRIVATE hone_rpc hone_command_line nlohmann_json::nlohmann_json PkgConfig::SECCOMP)

# The worker holds this library as data.
add_library(hone_self_test MODULE self_test_kernel.cc)
target_compile_options(hone_self_test PRIVATE -fopenmp -fno-sanitize=all)
target_link_options(hone_self_test PRIVATE -fopenmp -fno-sanitize=all -Wl,--as-needed -s)
set(self_test ${CMAKE_CURRENT_BINARY_DIR}/libhone_self_test.so)
target_sources(hone_worker PRIVATE self_test.cc)
set_source_files_properties(self_test.cc PROPERTIES
  COMPILE_DEFINITIONS HONE_SELF_TEST_KERNEL="${self_test}" OBJECT_DEPENDS ${self_test})

hone_program(hone-worker main.cc hone_worker)
add_dependencies(hone-worker hone-nvrtc hone-opencl)
