# What `cmake --install`, the Debian package and the wheel hold. Hone's programs find each other in
# one folder, and libhone finds them from its own.
install(TARGETS hone hone-check hone-nvrtc hone-opencl hone-replay hone-server hone-worker)
if(SKBUILD)
  # A wheel cannot hold links.
  install(PROGRAMS $<TARGET_FILE:libhone> DESTINATION lib)
  return()
endif()

install(TARGETS libhone EXPORT Hone)
install(DIRECTORY client/libhone/include/hone TYPE INCLUDE)
install(DIRECTORY schema/proto/hone/v1 DESTINATION ${CMAKE_INSTALL_DATADIR}/hone/proto/hone)
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hone)
install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hone)
install(FILES client/completion/hone.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME hone)
install(FILES client/completion/_hone DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
install(FILES client/completion/hone.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Hone)
install(EXPORT Hone NAMESPACE Hone:: FILE HoneTargets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(HoneConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/HoneConfig.cmake ${PROJECT_BINARY_DIR}/HoneConfigVersion.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH headers_from_pkgconfig
     ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hone.pc.in hone.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hone.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME hone)
set(CPACK_PACKAGE_CONTACT "The Hone project")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libdlpack-dev, libgomp1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++")
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
include(CPack)
