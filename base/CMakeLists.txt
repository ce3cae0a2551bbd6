hone_glob(sources *.cc)
hone_layer(hone_base ${sources})
target_link_libraries(hone_base PUBLIC fmt::fmt Threads::Threads ${CMAKE_DL_LIBS}
                      PRIVATE Boost::headers nlohmann_json::nlohmann_json)

add_library(hone_command_line INTERFACE)
target_link_libraries(hone_command_line INTERFACE CLI11::CLI11)
target_compile_definitions(hone_command_line INTERFACE HONE_VERSION="${PROJECT_VERSION}")
