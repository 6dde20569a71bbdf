# The CPack archive, which must carry the version that the headers state.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

file(STRINGS ${ROOT}/include/warpline/core/config.cuh version REGEX "^#define WARPLINE_VERSION_[MP]")
list(TRANSFORM version REPLACE "^#define [A-Z_]+ ([0-9]+).*" "\\1")
list(JOIN version . version)

copy_library()
configure(source source/build)
run(${CMAKE_COMMAND} --build source/build --target package)
run(${CMAKE_COMMAND} -E tar xf source/build/warpline-${version}.tar.gz)
file(REMOVE_RECURSE ${work}/source)
if(NOT EXISTS ${work}/warpline-${version}/share/doc/warpline/LICENSE)
  message(FATAL_ERROR "the archive in ${work} has no licence")
endif()
build_against(warpline-${version} filter -DCMAKE_CUDA_ARCHITECTURES=75-virtual)
