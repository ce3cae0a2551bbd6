# The package as a wheel lays it out, of links, so that PYTHONPATH=build/site uses this build.
set(package ${PROJECT_BINARY_DIR}/site/hone)
file(REMOVE_RECURSE ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB files CONFIGURE_DEPENDS hone/*)
foreach(file IN LISTS files ITEMS ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/lib)
  get_filename_component(name ${file} NAME)
  file(CREATE_LINK ${file} ${package}/${name} SYMBOLIC)
endforeach()

# PyTorch finds its back ends by the entry points of installed packages.
set(record ${PROJECT_BINARY_DIR}/site/hone_tuner.dist-info)
file(WRITE ${record}/METADATA "Name: hone-tuner\nVersion: ${PROJECT_VERSION}\n")
file(WRITE ${record}/entry_points.txt "[torch_dynamo_backends]\nhone = hone.torch:backend\n")
