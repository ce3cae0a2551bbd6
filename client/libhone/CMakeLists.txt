hone_glob(sources *.cc)
add_library(libhone SHARED)
hone_sources(libhone ${sources})
add_library(Hone::hone ALIAS libhone)
target_include_directories(libhone
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
  PRIVATE ${PROJECT_BINARY_DIR}/layers/client)
target_include_directories(libhone SYSTEM PUBLIC $<BUILD_INTERFACE:${DLPACK_HEADERS}>)
target_compile_definitions(libhone PRIVATE HONE_VERSION="${PROJECT_VERSION}")
target_link_libraries(libhone PRIVATE hone_onnx_reader hone_store)
# A thread's workspace is freed by this library's code when the thread ends, so it is never unloaded.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(libhone PRIVATE LINKER:--version-script=${exports},-z,nodelete,--as-needed)
if(CMAKE_CROSSCOMPILING)
  target_link_options(libhone PRIVATE LINKER:-rpath,$ORIGIN)
endif()
set_target_properties(libhone PROPERTIES
  OUTPUT_NAME hone EXPORT_NAME hone SOVERSION 1 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_executable(hone-check check_main.cc)
target_link_libraries(hone-check PRIVATE hone_kernels)
add_dependencies(libhone hone-check hone-nvrtc hone-opencl)
