hone_layer(hone_base base64.cc csv.cc error.cc files.cc json.cc log.cc ownership.cc plain_text.cc process.cc
  shared_library.cc signals.cc text.cc times.cc)
target_link_libraries(hone_base PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
                      PRIVATE Boost::headers nlohmann_json::nlohmann_json)

add_library(hone_command_line INTERFACE)
target_link_libraries(hone_command_line INTERFACE CLI11::CLI11)
target_compile_definitions(hone_command_line INTERFACE HONE_VERSION="${PROJECT_VERSION}")
