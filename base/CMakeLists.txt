hone_glob(sources *.cc)
hone_layer(hone_base ${sources})
# A shared fmt would bring libhone a second C++ runtime.
set(fmt $<IF:$<BOOL:${HONE_STATIC_RUNTIME}>,fmt::fmt-header-only,fmt::fmt>)
target_link_libraries(hone_base PUBLIC ${fmt} Threads::Threads ${CMAKE_DL_LIBS}
                      PRIVATE Boost::headers nlohmann_json::nlohmann_json)

add_library(hone_command_line INTERFACE)
target_link_libraries(hone_command_line INTERFACE CLI11::CLI11)
target_compile_definitions(hone_command_line INTERFACE HONE_VERSION="${PROJECT_VERSION}")
