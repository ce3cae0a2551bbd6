# hone_layer(<target> <source>...) makes a library of the current top-level folder.
#
# The repository's root is on no include path. Each folder is reached through a directory that holds
# only a link to it, so a file can include just the layers that its target links.
function(hone_layer target)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  set(window ${PROJECT_BINARY_DIR}/layers/${folder})
  file(MAKE_DIRECTORY ${window})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${window}/${folder} SYMBOLIC)
  add_library(${target} STATIC ${ARGN})
  target_include_directories(${target} PUBLIC ${window})
endfunction()
