# The parsers of files that users bring, apart from gRPC so that the fuzzer can link them.
file(GLOB_RECURSE importers CONFIGURE_DEPENDS import/*.cc)
hone_layer(hone_import inputs.cc npy.cc npz.cc ${importers})
target_link_libraries(hone_import PUBLIC hone_kernels PRIVATE hone_onnx nlohmann_json::nlohmann_json PkgConfig::ZIP)

hone_layer(hone_client
  answers.cc checked_kernel.cc connection.cc destination.cc file_service.cc local_server.cc model_report.cc options.cc
  output.cc progress.cc remote_service.cc service.cc spool.cc stale.cc table.cc tensor_files.cc trial_formats.cc
  commands/admin.cc commands/database.cc commands/doctor.cc commands/jobs.cc commands/kernels.cc commands/listings.cc
  commands/queries.cc commands/snapshot.cc
  export/cpu_interface.cc export/cuda_interface.cc export/interface.cc export/library.cc
  export/opencl_interface.cc export/weights.cc)
target_link_libraries(hone_client PUBLIC hone_import nlohmann_json::nlohmann_json PRIVATE hone_report hone_rpc)
file(GLOB_RECURSE templates CONFIGURE_DEPENDS export/templates/*.in export/*_launcher.h)
hone_embed(hone_client embedded_templates ${templates} ${PROJECT_SOURCE_DIR}/kernels/cpu/cpuid.h
           ${PROJECT_SOURCE_DIR}/kernels/cpu/fork.h ${PROJECT_SOURCE_DIR}/kernels/integer_limits.h
           ${PROJECT_SOURCE_DIR}/kernels/opencl/build_options.h)

add_executable(hone main.cc)
target_link_libraries(hone PRIVATE hone_client hone_command_line)
add_dependencies(hone hone-replay hone-server hone-worker)

add_subdirectory(libhone)
add_subdirectory(python)
