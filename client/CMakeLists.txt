# libhone reads models too.
hone_glob(sources import/onnx/*.cc)
hone_layer(hone_onnx_reader ${sources})
target_link_libraries(hone_onnx_reader PUBLIC hone_graph)

# The parsers of files that users bring, apart from gRPC so that the fuzzer can link them.
hone_glob(sources import/*.cc)
hone_layer(hone_import ${sources})
target_link_libraries(hone_import PUBLIC hone_onnx_reader PRIVATE nlohmann_json::nlohmann_json PkgConfig::ZIP)

hone_glob(sources commands/*.cc export/*.cc model/*.cc output/*.cc run/*.cc service/*.cc)
hone_layer(hone_client ${sources})
target_link_libraries(hone_client PUBLIC hone_import hone_store nlohmann_json::nlohmann_json PRIVATE hone_report hone_rpc)

hone_embed(hone_client embedded_completion_scripts ${CMAKE_CURRENT_SOURCE_DIR}/completion/hone.bash
           ${CMAKE_CURRENT_SOURCE_DIR}/completion/_hone ${CMAKE_CURRENT_SOURCE_DIR}/completion/hone.fish)

hone_program(hone main.cc hone_client)
add_dependencies(hone hone-check hone-replay hone-server hone-worker)

add_subdirectory(libhone)
add_subdirectory(python)
