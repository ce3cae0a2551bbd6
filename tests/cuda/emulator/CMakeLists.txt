find_package(Boost REQUIRED CONFIG COMPONENTS context)

# One file under four names, in a folder that a test puts on LD_LIBRARY_PATH.
add_library(hone_stand_in SHARED cublas.cc cudnn.cc driver.cc grid.cc hopper_units.cc nvrtc.cc tensor_maps.cc)
set_target_properties(hone_stand_in PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/emulator)
foreach(name libnvrtc.so.13 libnvrtc.so.11.2 libcublasLt.so.13 libcudnn.so.9)
  add_custom_command(TARGET hone_stand_in POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink libcuda.so.1 ${PROJECT_BINARY_DIR}/emulator/${name})
endforeach()
target_include_directories(hone_stand_in PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(hone_stand_in PRIVATE Boost::context)
# The sanitizers cannot follow fibers, and a user's program in C loads this too.
target_compile_options(hone_stand_in PRIVATE -O2 -fno-sanitize=all)
target_link_options(hone_stand_in PRIVATE -fno-sanitize=all)

set(texts "")
foreach(header machine.h prelude.h postlude.h kernels/cuda/device/instructions.h
               kernels/cuda/hopper/instructions.h)
  file(READ ${header} text)
  string(APPEND texts "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
endforeach()
string(MD5 stamp "${texts}")
string(SUBSTRING ${stamp} 0 6 stamp)
set_source_files_properties(nvrtc.cc PROPERTIES
  COMPILE_DEFINITIONS "HONE_EMULATOR_DIR=\"${CMAKE_CURRENT_SOURCE_DIR}\";HONE_EMULATOR_STAMP=0x${stamp}")
