hone_glob(sources *.cc)
add_library(libhone SHARED)
hone_sources(libhone ${sources})

# libhone is also ONNX Runtime's plug-in provider, for which it needs that project's headers alone.
find_path(ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(NOT ONNXRUNTIME_HEADERS)
  execute_process(COMMAND ${PROJECT_SOURCE_DIR}/scripts/conda-tools onnxruntime
                  OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_path(ONNXRUNTIME_HEADERS onnxruntime_ep_c_api.h PATHS ${prefix}/include/onnxruntime/core/session
            NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
endif()
if(ONNXRUNTIME_HEADERS)
  hone_glob(sources provider/*.cc)
  hone_sources(libhone ${sources})
  target_include_directories(libhone SYSTEM PRIVATE ${ONNXRUNTIME_HEADERS})
  target_compile_definitions(libhone PRIVATE ORT_API_MANUAL_INIT)
else()
  message(WARNING "libhone gets no provider for ONNX Runtime; docs/installing.md says what that needs")
endif()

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
if(HONE_STATIC_RUNTIME)
  # The program that loads it may have loaded an older libstdc++ already.
  target_link_options(libhone PRIVATE -static-libstdc++)
endif()
if(CMAKE_CROSSCOMPILING)
  target_link_options(libhone PRIVATE LINKER:-rpath,$ORIGIN)
endif()
set_target_properties(libhone PROPERTIES
  OUTPUT_NAME hone EXPORT_NAME hone SOVERSION 1 LINK_DEPENDS ${exports}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

add_executable(hone-check check_main.cc)
target_link_libraries(hone-check PRIVATE hone_kernels)
add_dependencies(libhone hone-check hone-nvrtc hone-opencl)
