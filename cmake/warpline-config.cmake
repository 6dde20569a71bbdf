# What find_package(warpline) reads.
include(${CMAKE_CURRENT_LIST_DIR}/warpline-targets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/warpline-architectures.cmake)
if(WARPLINE_NO_ARCH_WARNING)
  set_property(TARGET warpline::warpline APPEND PROPERTY INTERFACE_COMPILE_DEFINITIONS WARPLINE_NO_ARCH_WARNING)
endif()
