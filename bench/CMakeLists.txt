find_library(ONEDNN_LIBRARY dnnl PATHS ${HONE_ONEDNN_PREFIX}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)

hone_layer(hone_bench contender.cc exported.cc onednn.cc opencl.cc)
target_include_directories(hone_bench SYSTEM PRIVATE ${HONE_ONEDNN_PREFIX}/include)
target_link_libraries(hone_bench PUBLIC hone_client PRIVATE clblast ${ONEDNN_LIBRARY}
                      ${HONE_ONEDNN_PREFIX}/lib/libgomp.so.1)

# conda-forge's oneDNN needs the newer C++ and OpenMP runtimes beside it. Hone's kernels then run on
# the same pool of threads, so neither side's idle threads disturb the other.
add_executable(hone-bench main.cc)
target_link_libraries(hone-bench PRIVATE hone_bench hone_command_line)
target_link_options(hone-bench PRIVATE -Wl,--allow-shlib-undefined -Wl,--disable-new-dtags)
add_dependencies(hone-bench hone)
