hone_glob(sources *.cc custom/*.cc ops/*.cc ops/*/*.cc)
hone_layer(hone_schema ${sources})
target_link_libraries(hone_schema PUBLIC hone_base PRIVATE nlohmann_json::nlohmann_json)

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
# Without NDEBUG, a newer Abseil's headers call functions that its release build lacks.
if(GRPC_grpc++_VERSION VERSION_GREATER_EQUAL 1.60)
  target_compile_definitions(hone_protos PUBLIC NDEBUG)
endif()

hone_glob(sources rpc/*.cc)
hone_layer(hone_rpc ${sources})
target_link_libraries(hone_rpc PUBLIC hone_schema hone_protos PRIVATE PkgConfig::CRYPTO)
