hone_layer(hone_worker
  builder.cc cooling.cc evaluator.cc introduction.cc lease_loop.cc reference_file.cc rounds.cc
  runner.cc runner_main.cc runner_protocol.cc sandbox.cc self_test.cc sensors.cc server_link.cc steal.cc)
target_link_libraries(hone_worker PUBLIC hone_kernels PRIVATE hone_rpc nlohmann_json::nlohmann_json PkgConfig::SECCOMP)

# The worker holds this library as data.
add_library(hone_self_test MODULE self_test_kernel.cc)
target_compile_options(hone_self_test PRIVATE -fopenmp -fno-sanitize=all)
target_link_options(hone_self_test PRIVATE -fopenmp -fno-sanitize=all -Wl,--as-needed -s)
set(self_test ${CMAKE_CURRENT_BINARY_DIR}/libhone_self_test.so)
set_source_files_properties(self_test.cc PROPERTIES
  COMPILE_DEFINITIONS HONE_SELF_TEST_KERNEL="${self_test}" OBJECT_DEPENDS ${self_test})

add_executable(hone-worker main.cc)
target_link_libraries(hone-worker PRIVATE hone_worker hone_command_line)
add_dependencies(hone-worker hone-nvrtc hone-opencl)
