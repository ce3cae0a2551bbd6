hone_layer(hone_report chart.cc html.cc job_pages.cc overview_pages.cc parts.cc problem_pages.cc)
target_link_libraries(hone_report PUBLIC hone_kernels)
hone_embed(hone_report embedded_style ${CMAKE_CURRENT_SOURCE_DIR}/style.css)
