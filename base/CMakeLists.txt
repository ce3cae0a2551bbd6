hone_layer(hone_base error.cc files.cc process.cc signals.cc text.cc)
target_link_libraries(hone_base PUBLIC fmt::fmt Threads::Threads)
