hone_glob(sources *.cc)
hone_layer(hone_report ${sources})
target_link_libraries(hone_report PUBLIC hone_kernels hone_store)
hone_embed(hone_report embedded_style ${CMAKE_CURRENT_SOURCE_DIR}/style.css)
