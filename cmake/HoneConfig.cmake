# Gives the target Hone::hone.
find_path(DLPACK_HEADERS dlpack/dlpack.h)
if(NOT DLPACK_HEADERS)
  set(Hone_FOUND OFF)
  set(Hone_NOT_FOUND_MESSAGE "hone.h needs dlpack/dlpack.h, which Debian has in libdlpack-dev")
  return()
endif()
include(${CMAKE_CURRENT_LIST_DIR}/HoneTargets.cmake)
target_include_directories(Hone::hone SYSTEM INTERFACE ${DLPACK_HEADERS})
