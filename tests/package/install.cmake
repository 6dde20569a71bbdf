# A project that calls every kernel, through cmake --install and find_package, once the sources are
# gone and the prefix has moved.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

copy_library()
configure(source source/build)
run(${CMAKE_COMMAND} --install source/build --prefix ${work}/installed)
file(REMOVE_RECURSE ${work}/source)
file(RENAME ${work}/installed ${work}/moved)
file(COPY ${CMAKE_CURRENT_LIST_DIR}/every_kernel DESTINATION ${work})

# Left at the default architecture, the project is told so, unless it asks not to be.
configure(every_kernel default -DCMAKE_PREFIX_PATH=${work}/moved -DCHOOSE=OFF)
if(NOT output MATCHES "warpline: every_kernel is compiled for.*90a")
  message(FATAL_ERROR "no warning for the default architecture:\n${output}")
endif()
foreach(remedy "-DWARPLINE_NO_ARCH_WARNING=ON" "-DWARPLINE_NO_ARCH_WARNING=OFF;-DCHOOSE=ON")
  configure(every_kernel default ${remedy})
  if(output MATCHES "Warning")
    message(FATAL_ERROR "a warning despite ${remedy}:\n${output}")
  endif()
endforeach()

configure(every_kernel build -DCMAKE_PREFIX_PATH=${work}/moved)
run(${CMAKE_COMMAND} --build build)
finish(build/every_kernel)
