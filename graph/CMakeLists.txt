hone_glob(sources *.cc */*.cc)
hone_layer(hone_graph ${sources})
target_link_libraries(hone_graph PUBLIC hone_kernels PRIVATE nlohmann_json::nlohmann_json)

# A compiled model gets these templates, and copies of the headers that stand alone.
file(GLOB model_sources CONFIGURE_DEPENDS export/*.in export/*/*.in export/*/*.h)
hone_embed(hone_graph embedded_model_sources ${model_sources})
