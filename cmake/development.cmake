# Settings for this project's own tests, examples and benchmarks. Users never get them.
set(WARPLINE_ARCHITECTURES "" CACHE STRING "CUDA architectures to build for; empty for the GPU present")
option(WARPLINE_CHECKED "Make every target a checked build" OFF)
set(WARPLINE_SHAKEN "" CACHE STRING "A seed above 0, to make every target a shaken build")
option(WARPLINE_WARNINGS_AS_ERRORS "Fail on compiler warnings" OFF)
option(WARPLINE_UNITY_BUILD "Compile many sources as one, for the quickest build from scratch" OFF)
set(WARPLINE_OLDEST_NVCC "" CACHE FILEPATH "An nvcc of CUDA 12.8, for the toolchain tests")
set(WARPLINE_NEWEST_CCCL "" CACHE PATH "The include folder of a CCCL newer than the toolkit's, for the build tests")

if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  find_program(CMAKE_CUDA_COMPILER nvcc PATHS ENV CUDA_PATH /usr/local/cuda PATH_SUFFIXES bin REQUIRED)
endif()
enable_language(CUDA)
find_package(CUDAToolkit 12.8 REQUIRED)

if(WARPLINE_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES ${WARPLINE_ARCHITECTURES})
elseif(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
  list(TRANSFORM CMAKE_CUDA_ARCHITECTURES_NATIVE REPLACE "^90(-real)?$" "90a-real"
    OUTPUT_VARIABLE CMAKE_CUDA_ARCHITECTURES)
else()
  message(STATUS "No GPU found")
  set(CMAKE_CUDA_ARCHITECTURES 90a-real)
endif()
message(STATUS "Building for CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

# Presets cannot ask how many cores there are. With Ninja, their job count is then only a ceiling.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set_property(GLOBAL APPEND PROPERTY JOB_POOLS compile=${cores})
set(CMAKE_JOB_POOL_COMPILE compile)

# Called after the dependencies are added, so that they keep their own flags.
macro(warpline_own_flags)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
  set(CMAKE_COMPILE_WARNING_AS_ERROR ${WARPLINE_WARNINGS_AS_ERRORS})
  if(WARPLINE_CHECKED)
    add_compile_definitions(WARPLINE_CHECKED)
  endif()
  if(WARPLINE_SHAKEN)
    add_compile_definitions(WARPLINE_SHAKEN=${WARPLINE_SHAKEN})
  endif()
endmacro()

include(${CMAKE_CURRENT_LIST_DIR}/batches.cmake)
include(FetchContent)

macro(warpline_find_or_fetch package repository tag)
  find_package(${package} QUIET)
  if(NOT ${package}_FOUND)
    message(STATUS "${package} is not installed: fetching ${tag}")
    FetchContent_Declare(${package} URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz SYSTEM)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()
