# Choosing CUDA architectures. Both the installed package and a subproject include this file.
include_guard(GLOBAL)

# warpline_choose_architectures(<variable>) sets the variable to the GPUs of this machine, with 90a
# in place of 90. With no GPU, or before CUDA is enabled, it gives A100 and H100.
function(warpline_choose_architectures variable)
  set(chosen 80 90a-real)
  if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]")
    list(TRANSFORM CMAKE_CUDA_ARCHITECTURES_NATIVE REPLACE "^90(-real)?$" "90a-real" OUTPUT_VARIABLE chosen)
  endif()
  set(${variable} "${chosen}" PARENT_SCOPE)
endfunction()

# Warns of each target under `folder` that links warpline and is left at a default below sm_80.
function(_warpline_check_architectures folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(silent DIRECTORY ${folder} DEFINITION WARPLINE_NO_ARCH_WARNING)
  foreach(target IN LISTS targets)
    get_target_property(links ${target} LINK_LIBRARIES)
    get_target_property(architectures ${target} CUDA_ARCHITECTURES)
    # nvcc's default is one bare number: 52 in CUDA 12, and 75 in CUDA 13.
    if(NOT silent AND links MATCHES "(^|;)(warpline::)?warpline(;|$)" AND architectures MATCHES "^[5-7][0-9]$")
      message(WARNING "warpline: ${target} is compiled for CUDA architecture ${architectures}, as by default, "
        "so even an A100 or H100 will run it without async copies or tensor cores. Configure with "
        "-DCMAKE_CUDA_ARCHITECTURES=90a for an H100 or 80 for an A100, or call "
        "warpline_choose_architectures(CMAKE_CUDA_ARCHITECTURES) before you add the target. "
        "-DWARPLINE_NO_ARCH_WARNING=ON silences this.")
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    _warpline_check_architectures(${inner})
  endforeach()
endfunction()

# A project on an older CMake can still use the package.
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.19)
  cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL _warpline_check_architectures ${CMAKE_SOURCE_DIR})
endif()
