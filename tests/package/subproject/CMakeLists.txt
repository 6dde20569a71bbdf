# A user's project that fetches warpline from URL, beside a copy of the filter example.
cmake_minimum_required(VERSION 3.25)
project(host LANGUAGES CXX CUDA)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CUDA_STANDARD_REQUIRED ON)
include(CTest)
include(FetchContent)

# Never built: its command line is what a target gets without warpline.
add_executable(control EXCLUDE_FROM_ALL ../filter/main.cu)

function(read_settings result)
  get_cmake_property(names VARIABLES)
  list(FILTER names INCLUDE REGEX "^CMAKE_(BUILD_TYPE|(CXX|CUDA)_(FLAGS|ARCHITECTURES|STANDARD|EXTENSIONS))")
  foreach(name IN LISTS names)
    string(APPEND settings "${name}=${${name}}\n")
  endforeach()
  set(${result} "${settings}" PARENT_SCOPE)
endfunction()

read_settings(before)
FetchContent_Declare(warpline GIT_REPOSITORY ${URL} GIT_TAG snapshot)
FetchContent_MakeAvailable(warpline)
read_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "warpline changed\n${before}to\n${after}")
endif()

get_directory_property(targets DIRECTORY ${warpline_SOURCE_DIR} BUILDSYSTEM_TARGETS)
get_directory_property(folders DIRECTORY ${warpline_SOURCE_DIR} SUBDIRECTORIES)
if(NOT targets STREQUAL warpline OR folders)
  message(FATAL_ERROR "warpline adds ${targets} ${folders}")
endif()

add_subdirectory(../filter filter)
