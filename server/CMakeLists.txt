hone_layer(hone_server
  coordinator.cc coordinator_builds.cc coordinator_leases.cc finals.cc job.cc private_worker.cc roofline.cc
  server.cc shares.cc stored_precedents.cc tuner_service.cc tuning.cc
  replay/recording.cc
  search/family_model.cc search/gaussian_process.cc search/guided.cc search/history.cc search/precedent.cc
  search/search.cc search/sweep.cc)
target_link_libraries(hone_server PUBLIC hone_kernels hone_rpc PRIVATE Eigen3::Eigen)

add_executable(hone-server main.cc)
target_link_libraries(hone-server PRIVATE hone_server hone_command_line)

add_executable(hone-replay replay/main.cc)
target_link_libraries(hone-replay PRIVATE hone_server hone_command_line)
