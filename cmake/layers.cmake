# The repository's root is on no include path. Each top-level folder is reached through a directory
# that holds only a link to it, so a file can include just the layers that its target links.
#
# Most of a file's compile time goes to the standard library's headers and templates. So the files of
# one subfolder are compiled together, and their private names must differ. CMake's own unity build
# would write absolute paths, which keep a second clone from using the compiler's cache.
set(HONE_FILES_IN_A_UNIT 18)

# hone_sources(<target> <source>...) adds sources of the current folder, in units.
function(hone_sources target)
  if(NOT HONE_UNITY)
    target_sources(${target} PRIVATE ${ARGN})
    return()
  endif()
  set(groups "")
  foreach(source IN LISTS ARGN)
    get_filename_component(source ${source} ABSOLUTE)
    file(RELATIVE_PATH within ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    string(REGEX MATCH "^[^/]+/" group ${within})
    string(MAKE_C_IDENTIFIER "${target}_${group}" group)
    list(APPEND groups ${group})
    list(APPEND members_${group} ${source})
  endforeach()
  list(REMOVE_DUPLICATES groups)
  foreach(group IN LISTS groups)
    list(LENGTH members_${group} count)
    math(EXPR units "(${count} - 1) / ${HONE_FILES_IN_A_UNIT} + 1")
    set(place 0)
    set(names "")
    foreach(source IN LISTS members_${group})
      math(EXPR number "${place} * ${units} / ${count}")
      math(EXPR place "${place} + 1")
      file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
      string(APPEND text_${group}${number} "#include \"${path}\"  // NOLINT(bugprone-suspicious-include)\n")
      list(APPEND names ${group}${number})
    endforeach()
    list(REMOVE_DUPLICATES names)
    foreach(name IN LISTS names)
      set(unit ${PROJECT_BINARY_DIR}/units/${name}.cc)
      file(CONFIGURE OUTPUT ${unit} CONTENT "${text_${name}}")
      target_sources(${target} PRIVATE ${unit})
      # The compilers take an included file for a header, whose private names others could use.
      set_property(SOURCE ${unit} PROPERTY COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
      # Every workload waits for these folders' loops before its first trial.
      if(name MATCHES "^hone_(schema_ops|kernels_verify)_")
        set_property(SOURCE ${unit} APPEND PROPERTY COMPILE_OPTIONS -O3)
      endif()
    endforeach()
  endforeach()
endfunction()

# hone_layer(<target> <source>...) makes a library of the current top-level folder.
function(hone_layer target)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(window ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${window})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${window}/${folder} SYMBOLIC)
  add_library(${target} STATIC)
  hone_sources(${target} ${ARGN})
  target_include_directories(${target} PUBLIC ${window})
endfunction()

# hone_glob(<variable> <pattern>...) lists the sources of a library: no program's main file, and no
# device source, which is compiled at run time for each shape and config.
function(hone_glob variable)
  file(GLOB found CONFIGURE_DEPENDS ${ARGN})
  list(FILTER found EXCLUDE REGEX "/(main|nvrtc_main|helper_main|check_main|device|self_test_kernel)\\.cc$")
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# hone_program(<target> <main file> <library>...) makes a program whose main file only parses its
# command line. Optimising the parser fully would take longer than any other file. But the linker keeps
# this file's copies of the standard library's templates for the whole program, so -O0 will not do.
function(hone_program target main)
  add_executable(${target} ${main})
  target_compile_options(${target} PRIVATE -O1)
  target_link_libraries(${target} PRIVATE ${ARGN} hone_command_line)
endfunction()
