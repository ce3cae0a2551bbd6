file(GLOB families CONFIGURE_DEPENDS */family.cc */*/family.cc)
hone_layer(hone_kernels
  catalog.cc compile_cache.cc compiler.cc cook_toom.cc device_lock.cc elements.cc expected.cc families.cc
  hard_inputs.cc layer.cc lookup.cc number_rules.cc patches.cc pattern.cc reference.cc
  reference_sums.cc refusals.cc remembered_bests.cc roofline.cc rule_checks.cc runtime.cc similarity.cc
  sources.cc space.cc survey.cc test_case.cc test_inputs.cc verifier.cc windows.cc
  cpu/arithmetic.cc cpu/arm_cores.cc cpu/blueprint.cc cpu/chip.cc cpu/guarded_buffer.cc cpu/host.cc
  cpu/isa.cc cpu/kernel.cc cpu/layer.cc cpu/module.cc cpu/run_delays.cc cpu/tasks.cc cpu/tiling.cc
  custom/coverage.cc custom/exam.cc custom/fills.cc custom/program.cc custom/space.cc
  cuda/driver.cc cuda/gpus.cc cuda/kernel.cc cuda/launch.cc cuda/layer.cc cuda/queue.cc
  cuda/vendor/call.cc cuda/vendor/cublas.cc cuda/vendor/cudnn.cc
  gpu/blocking.cc gpu/blueprint.cc gpu/implicit_gemm.cc gpu/traits.cc
  opencl/api.cc opencl/devices.cc opencl/kernel.cc opencl/launch.cc opencl/layer.cc opencl/queue.cc
  opencl/vector_tiles.cc
  ${families})
target_link_libraries(hone_kernels PUBLIC hone_schema)
target_include_directories(hone_kernels SYSTEM PUBLIC ${OPENCL_HEADERS})

add_executable(hone-nvrtc cuda/nvrtc_main.cc)
target_link_libraries(hone-nvrtc PRIVATE hone_kernels)
add_executable(hone-opencl opencl/helper_main.cc)
target_link_libraries(hone-opencl PRIVATE hone_kernels)

# Every workload waits for these loops before its first trial.
set_source_files_properties(elements.cc expected.cc reference.cc reference_sums.cc test_case.cc
                            hard_inputs.cc rule_checks.cc cpu/guarded_buffer.cc PROPERTIES COMPILE_OPTIONS -O3)

# Device sources are not compiled here, but at run time, for each shape and config.
file(GLOB device_sources CONFIGURE_DEPENDS
     */device/*.h */*/device.cc */winograd/*.h */strassen/*.h)
list(FILTER device_sources EXCLUDE REGEX "/family.h$")
hone_embed(hone_kernels embedded_device_sources ${device_sources})
