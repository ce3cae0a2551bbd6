# Builds with the compiler and the libraries that `scripts/conda-tools toolchain` installs, and with
# none of the system's.
get_filename_component(toolchain ${CMAKE_CURRENT_LIST_DIR}/../build-toolchain ABSOLUTE)
set(CMAKE_C_COMPILER ${toolchain}/bin/cc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/c++)
set(CMAKE_PREFIX_PATH ${toolchain})
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(PKG_CONFIG_EXECUTABLE ${toolchain}/bin/pkgconf CACHE FILEPATH "")
set(ENV{PKG_CONFIG_PATH} "")
set(ENV{PKG_CONFIG_LIBDIR} ${toolchain}/lib/pkgconfig:${toolchain}/share/pkgconfig)
set(HONE_STATIC_RUNTIME ON CACHE BOOL "")
