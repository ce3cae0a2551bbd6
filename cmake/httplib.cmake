# Gives the target hone_httplib. Debian compiles cpp-httplib into a library, whose header holds only
# declarations. As its makers and conda-forge ship it, it is a header alone.
add_library(hone_httplib INTERFACE)
pkg_check_modules(SSL REQUIRED IMPORTED_TARGET libssl)
target_link_libraries(hone_httplib INTERFACE PkgConfig::SSL)
pkg_check_modules(HTTPLIB QUIET IMPORTED_TARGET cpp-httplib)
if(HTTPLIB_FOUND)
  target_link_libraries(hone_httplib INTERFACE PkgConfig::HTTPLIB)
else()
  find_path(HTTPLIB_HEADERS httplib.h REQUIRED)
  target_include_directories(hone_httplib SYSTEM INTERFACE ${HTTPLIB_HEADERS})
  target_compile_definitions(hone_httplib INTERFACE CPPHTTPLIB_OPENSSL_SUPPORT)
endif()
