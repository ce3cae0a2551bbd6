hone_glob(sources *.cc */*.cc)
hone_layer(hone_server ${sources})
target_link_libraries(hone_server PUBLIC hone_kernels hone_rpc hone_store
  PRIVATE hone_report Boost::headers Eigen3::Eigen hone_httplib PkgConfig::CRYPTO ${GRPC_REFLECTION_LIBRARY} ${PROMETHEUS_LIBRARY})

hone_program(hone-server main.cc hone_server)
hone_program(hone-replay replay/main.cc hone_server)
