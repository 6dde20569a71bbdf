# What the package tests share. `work` is a new folder outside the checkout, kept only on failure.
cmake_minimum_required(VERSION 3.25)

set(temporary /tmp)
if(DEFINED ENV{TMPDIR})
  set(temporary $ENV{TMPDIR})
endif()
string(RANDOM LENGTH 12 suffix)
set(work ${temporary}/warpline-${suffix})
file(MAKE_DIRECTORY ${work})

# Leaves what the command printed in `output`.
function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${work}
    RESULT_VARIABLE failed OUTPUT_VARIABLE output ERROR_VARIABLE output)
  if(failed)
    list(JOIN ARGN " " command)
    message(FATAL_ERROR "in ${work}, ${command} failed:\n${output}")
  endif()
  set(output "${output}" PARENT_SCOPE)
endfunction()

function(configure source build)
  run(${CMAKE_COMMAND} -S ${source} -B ${build} -G ${GENERATOR} --no-warn-unused-cli
    -DCMAKE_CXX_COMPILER=${CXX} -DCMAKE_CUDA_COMPILER=${NVCC} ${ARGN})
  set(output "${output}" PARENT_SCOPE)
endfunction()

# Copies the library as it is now, committed or not, to `work`/source.
function(copy_library)
  file(COPY ${ROOT}/CMakeLists.txt ${ROOT}/LICENSE ${ROOT}/cmake ${ROOT}/include DESTINATION ${work}/source)
endfunction()

# The test is the build. Where there is a GPU, the example must also pass its own check.
function(finish program)
  if(NOT EXISTS ${work}/${program})
    message(FATAL_ERROR "${work}/${program} was not built")
  endif()
  execute_process(COMMAND ${WITH_GPU} ${work}/${program} RESULT_VARIABLE result)
  if(NOT result MATCHES "^(0|77)$")
    message(FATAL_ERROR "${work}/${program} failed: ${result}")
  endif()
  file(REMOVE_RECURSE ${work})
endfunction()

# Builds a copy of an example's folder against the package in `work`/`prefix`, and no other.
function(build_against prefix example)
  file(COPY ${ROOT}/examples/${example} DESTINATION ${work})
  configure(${example} build -DCMAKE_PREFIX_PATH=${work}/${prefix} ${ARGN})
  file(STRINGS ${work}/build/CMakeCache.txt found REGEX "^warpline_DIR")
  if(NOT found MATCHES "${suffix}/${prefix}/")
    message(FATAL_ERROR "another warpline was found: ${found}")
  endif()
  run(${CMAKE_COMMAND} --build build)
  finish(build/${example})
endfunction()
