add_executable(hone-bench-search search.cc)
target_link_libraries(hone-bench-search PRIVATE hone_client hone_server hone_command_line)

hone_layer(hone_contenders contender.cc exported.cc)
target_link_libraries(hone_contenders PUBLIC hone_client)
add_executable(hone-bench-databases databases.cc)
target_link_libraries(hone-bench-databases PRIVATE hone_contenders hone_command_line)
add_dependencies(hone-bench-databases hone)

hone_layer(hone_big_database big_database.cc)
target_link_libraries(hone_big_database PUBLIC hone_kernels)
add_executable(hone-bench-lookup lookup.cc)
target_link_libraries(hone-bench-lookup PRIVATE hone_big_database libhone)
add_dependencies(hone-bench-lookup hone)

hone_layer(hone_fleet fleet/made_up_worker.cc fleet/queries.cc fleet/relay.cc fleet/site.cc)
target_link_libraries(hone_fleet PUBLIC hone_kernels hone_rpc)
add_dependencies(hone_fleet hone-server hone-worker)
add_executable(hone-soak fleet/soak.cc)
target_link_libraries(hone-soak PRIVATE hone_fleet hone_command_line)
add_executable(hone-bench-load fleet/load.cc)
target_link_libraries(hone-bench-load PRIVATE hone_fleet hone_big_database hone_command_line)

if(NOT HONE_ONEDNN_PREFIX)
  return()
endif()
find_library(ONEDNN_LIBRARY dnnl PATHS ${HONE_ONEDNN_PREFIX}/lib NO_DEFAULT_PATH NO_CACHE REQUIRED)

hone_layer(hone_bench onednn.cc opencl.cc)
target_include_directories(hone_bench SYSTEM PRIVATE ${HONE_ONEDNN_PREFIX}/include)
target_link_libraries(hone_bench PUBLIC hone_contenders PRIVATE clblast ${ONEDNN_LIBRARY}
                      ${HONE_ONEDNN_PREFIX}/lib/libgomp.so.1)

# conda-forge's oneDNN needs the newer C++ and OpenMP runtimes beside it. Hone's kernels then run on
# the same pool of threads, so neither side's idle threads disturb the other.
add_executable(hone-bench main.cc)
target_link_libraries(hone-bench PRIVATE hone_bench hone_command_line)
target_link_options(hone-bench PRIVATE -Wl,--allow-shlib-undefined -Wl,--disable-new-dtags)
add_dependencies(hone-bench hone)
