hone_layer(hone_schema
  address.cc config.cc program.cc target.cc tensor.cc
  workload.cc workload_parse.cc workload_print.cc workload_rules.cc
  custom/arguments.cc custom/definition.cc custom/expression.cc custom/field.cc custom/functions.cc
  custom/knobs.cc custom/numbers.cc custom/syntax.cc custom/value.cc
  store/database_files.cc store/log_flusher.cc store/migrate.cc store/programs.cc store/server_lock.cc
  store/snapshot.cc store/sqlite.cc store/store.cc store/store_admin.cc store/store_check.cc store/store_finals.cc
  store/store_jobs.cc store/store_merge.cc store/store_trials.cc store/token_ledger.cc)
target_link_libraries(hone_schema PUBLIC hone_base PRIVATE SQLite::SQLite3 nlohmann_json::nlohmann_json)
file(GLOB migrations CONFIGURE_DEPENDS store/migrations/*.sql)
hone_embed(hone_schema embedded_migrations ${migrations})
hone_embed(hone_schema embedded_snapshot_format ${CMAKE_CURRENT_SOURCE_DIR}/store/snapshot.sql)

# The protos are a target of their own, so that only code which speaks gRPC links it.
find_program(PROTOC protoc REQUIRED)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(messages hone/v1/common hone/v1/workload hone/internal/health)
set(services hone/v1/admin hone/v1/tuner hone/v1/worker hone/internal/local)
foreach(proto IN LISTS messages services)
  list(APPEND proto_files ${CMAKE_CURRENT_SOURCE_DIR}/proto/${proto}.proto)
  list(APPEND proto_sources ${generated}/${proto}.pb.cc)
  if(proto IN_LIST services)
    list(APPEND proto_sources ${generated}/${proto}.grpc.pb.cc)
  endif()
endforeach()
add_custom_command(
  OUTPUT ${proto_sources}
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR}/proto --cpp_out=${generated}
          --grpc_out=${generated} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN} ${proto_files}
  DEPENDS ${proto_files}
  VERBATIM)
add_library(hone_protos STATIC ${proto_sources})
target_include_directories(hone_protos SYSTEM PUBLIC ${generated})
target_compile_options(hone_protos PRIVATE -w)
target_link_libraries(hone_protos PUBLIC PkgConfig::GRPC)

add_library(hone_rpc STATIC
  rpc/channel.cc rpc/convert_tuner.cc rpc/convert_worker.cc rpc/convert_workload.cc rpc/secrets.cc)
target_link_libraries(hone_rpc PUBLIC hone_schema hone_protos PRIVATE PkgConfig::CRYPTO)
