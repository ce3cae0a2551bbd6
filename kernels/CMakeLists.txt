hone_glob(sources *.cc */*.cc */*/*.cc)
hone_layer(hone_kernels ${sources})
target_link_libraries(hone_kernels PUBLIC hone_schema)
target_include_directories(hone_kernels SYSTEM PUBLIC ${OPENCL_HEADERS} ${DLPACK_HEADERS})

add_executable(hone-nvrtc cuda/nvrtc_main.cc)
target_link_libraries(hone-nvrtc PRIVATE hone_kernels)
add_executable(hone-opencl opencl/helper_main.cc)
target_link_libraries(hone-opencl PRIVATE hone_kernels)

# Device sources are not compiled here, but at run time, for each shape and config.
file(GLOB device_sources CONFIGURE_DEPENDS
     */device/*.h */*/device.cc */winograd/*.h */strassen/*.h */map/*.h */attention/*.h */low_bit/*.h */grouped/*.h
     */ranged/*.h */fast_dot/*.h */hopper/*.h)
list(FILTER device_sources EXCLUDE REGEX "/(family|tensor_maps|warpgroups).h$")
hone_embed(hone_kernels embedded_device_sources ${device_sources})

# Exports get these templates, and copies of the headers that stand alone.
file(GLOB export_sources CONFIGURE_DEPENDS export/*.in */export/*.in */export/launcher.h */enqueue.h
     runtime/indices.h runtime/integer_limits.h runtime/launch_table.h cpu/cpuid.h cpu/openmp.h cpu/tasks.h cpu/team.h
     opencl/build_options.h opencl/libraries.h opencl/export/binary_cache.h opencl/export/driver.h)
hone_embed(hone_kernels embedded_export_sources ${export_sources})
