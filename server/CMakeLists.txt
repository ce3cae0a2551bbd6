hone_glob(sources *.cc */*.cc)
hone_layer(hone_server ${sources})
target_link_libraries(hone_server PUBLIC hone_kernels hone_rpc hone_store
  PRIVATE hone_report Boost::headers Eigen3::Eigen hone_httplib PkgConfig::CRYPTO ${GRPC_REFLECTION_LIBRARY} ${PROMETHEUS_LIBRARY})

hone_program(hone-server main.cc hone_server)
# A busy server spends a third of its time in glibc's malloc. The sanitizers bring their own.
if(NOT CMAKE_BUILD_TYPE STREQUAL Debug)
  find_library(MIMALLOC_LIBRARY mimalloc REQUIRED)
  target_link_libraries(hone-server PRIVATE ${MIMALLOC_LIBRARY})
  target_compile_definitions(hone-server PRIVATE HONE_USES_MIMALLOC)
endif()
hone_program(hone-replay replay/main.cc hone_server)
