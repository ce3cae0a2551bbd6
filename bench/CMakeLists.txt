hone_program(hone-bench-search search.cc hone_client hone_server)

hone_layer(hone_contenders contender.cc exported.cc)
target_link_libraries(hone_contenders PUBLIC hone_client)
hone_program(hone-bench-databases databases.cc hone_contenders)
add_dependencies(hone-bench-databases hone)

hone_layer(hone_big_database big_database.cc)
target_link_libraries(hone_big_database PUBLIC hone_kernels hone_store)
add_executable(hone-bench-lookup lookup.cc)
target_link_libraries(hone-bench-lookup PRIVATE hone_big_database libhone)
add_dependencies(hone-bench-lookup hone)

hone_layer(hone_fleet fleet/made_up_worker.cc fleet/queries.cc fleet/relay.cc fleet/site.cc)
target_link_libraries(hone_fleet PUBLIC hone_kernels hone_rpc hone_store)
add_dependencies(hone_fleet hone-server hone-worker)
hone_program(hone-soak fleet/soak.cc hone_fleet)
hone_program(hone-power-cuts fleet/power_cuts.cc hone_fleet hone_server PkgConfig::SQLITE)
target_sources(hone-power-cuts PRIVATE fleet/volatile_disk.cc)
hone_program(hone-bench-ask fleet/ask.cc hone_fleet)
hone_program(hone-bench-load fleet/load.cc hone_fleet hone_big_database)
add_dependencies(hone-bench-load hone-bench-ask)

# The scripts that run these build them, and the linter reads them.
set_target_properties(hone-bench-search hone-bench-databases hone-bench-lookup hone-bench-ask hone-bench-load
                      hone_contenders hone_big_database PROPERTIES EXCLUDE_FROM_ALL ON)

if(NOT HONE_PEERS)
  return()
endif()

add_executable(hone-bench-opencl EXCLUDE_FROM_ALL opencl_main.cc opencl.cc)
target_link_libraries(hone-bench-opencl PRIVATE hone_contenders hone_command_line clblast)
add_dependencies(hone-bench-opencl hone)

find_package(OpenMP REQUIRED COMPONENTS CXX)
hone_layer(hone_serve contest/serve.cc)
target_link_libraries(hone_serve PUBLIC hone_contenders hone_command_line)
set_target_properties(hone_serve PROPERTIES EXCLUDE_FROM_ALL ON)
add_custom_target(hone-entrants DEPENDS hone)
function(hone_entrant name source)
  add_executable(hone-entrant-${name} EXCLUDE_FROM_ALL contest/${source})
  target_link_libraries(hone-entrant-${name} PRIVATE hone_serve ${ARGN})
  add_dependencies(hone-entrants hone-entrant-${name})
endfunction()
hone_entrant(hone hone.cc)
hone_entrant(machine machine.cc OpenMP::OpenMP_CXX)
hone_entrant(onednn2 onednn.cc dnnl)
# conda-forge's oneDNN needs the newer C++ and OpenMP runtimes beside it.
hone_entrant(onednn3 onednn.cc ${HONE_PEERS}/lib/libdnnl.so)
target_include_directories(hone-entrant-onednn3 SYSTEM PRIVATE ${HONE_PEERS}/include)
target_link_options(hone-entrant-onednn3 PRIVATE -Wl,--allow-shlib-undefined -Wl,--disable-new-dtags)
