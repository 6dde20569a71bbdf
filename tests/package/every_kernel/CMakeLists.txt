cmake_minimum_required(VERSION 3.25)
project(every_kernel LANGUAGES CXX CUDA)
find_package(warpline REQUIRED)

option(CHOOSE "Let warpline choose the architectures" ON)
if(CHOOSE)
  warpline_choose_architectures(CMAKE_CUDA_ARCHITECTURES)
endif()

add_executable(every_kernel main.cu)
target_link_libraries(every_kernel PRIVATE warpline::warpline)
