hone_layer(hone_server
  coordinator.cc coordinator_builds.cc coordinator_leases.cc finals.cc job.cc private_worker.cc server.cc
  tuner_service.cc tuning.cc
  search/climb.cc search/history.cc search/search.cc search/sweep.cc)
target_link_libraries(hone_server PUBLIC hone_kernels hone_rpc)

add_executable(hone-server main.cc)
target_link_libraries(hone-server PRIVATE hone_server hone_command_line)
