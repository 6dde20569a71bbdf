cmake_minimum_required(VERSION 3.25)
project(warpline VERSION 0.1.0 LANGUAGES CXX)

option(WARPLINE_BUILD_TESTS "Build the tests and examples" OFF)
option(WARPLINE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(WARPLINE_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})

add_library(warpline INTERFACE)
add_library(warpline::warpline ALIAS warpline)
target_include_directories(warpline INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
target_compile_features(warpline INTERFACE cuda_std_17)

if(WARPLINE_INSTALL)
  include(cmake/install.cmake)
endif()

if(WARPLINE_BUILD_TESTS OR WARPLINE_BUILD_BENCHMARKS)
  include(cmake/development.cmake)
endif()
if(WARPLINE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(WARPLINE_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
