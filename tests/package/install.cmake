# cmake --install and find_package, once the sources are gone and the prefix has moved.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

copy_library()
configure(source source/build)
run(${CMAKE_COMMAND} --install source/build --prefix ${work}/installed)
file(REMOVE_RECURSE ${work}/source)
file(RENAME ${work}/installed ${work}/moved)
build_against(moved multistage_stream)
