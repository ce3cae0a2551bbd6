hone_layer(hone_server
  coordinator.cc coordinator_builds.cc coordinator_jobs.cc coordinator_leases.cc coordinator_reports.cc
  finals.cc job.cc metrics.cc possible_targets.cc private_worker.cc readers.cc server.cc shared_coordinator.cc shares.cc
  stored_precedents.cc tuning.cc
  access/gate.cc access/keys.cc
  replay/recording.cc
  search/family_model.cc search/gaussian_process.cc search/guided.cc search/history.cc search/precedent.cc
  search/search.cc search/sweep.cc
  services/admin.cc services/admission.cc services/best_calls.cc services/dashboard.cc services/dispatcher.cc
  services/tuner.cc)
target_link_libraries(hone_server PUBLIC hone_kernels hone_rpc
  PRIVATE hone_report Boost::headers Eigen3::Eigen PkgConfig::HTTP PkgConfig::CRYPTO ${GRPC_REFLECTION_LIBRARY} ${PROMETHEUS_LIBRARY})

add_executable(hone-server main.cc)
target_link_libraries(hone-server PRIVATE hone_server hone_command_line)

add_executable(hone-replay replay/main.cc)
target_link_libraries(hone-replay PRIVATE hone_server hone_command_line)
