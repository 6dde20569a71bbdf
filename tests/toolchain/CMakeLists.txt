# The library under compilers and flags other than the build's own. None of these needs a GPU.
set(root ${PROJECT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})

function(includes_of result)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"\\0\"\n")
  string(JOIN "" text ${ARGN})
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

# One source with every header, every example, and the 16-bit instantiations.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${root}/include/*.cuh)
file(GLOB example_headers CONFIGURE_DEPENDS ${root}/examples/*/*.cuh)
file(GLOB example_sources CONFIGURE_DEPENDS ${root}/examples/*/*.cu)
includes_of(everything ${headers} ${example_headers})
foreach(source IN LISTS example_sources ITEMS ${CMAKE_CURRENT_SOURCE_DIR}/pytorch_flags.cu)
  warpline_can_batch(${source} can)
  if(can OR source MATCHES "/main.cu$")
    warpline_batch_text(text ${source})
  else()
    includes_of(text ${source})
  endif()
  string(APPEND everything "${text}")
endforeach()
file(CONFIGURE OUTPUT ${work}/everything.cu CONTENT "${everything}")

function(add_toolchain_test name nvcc)
  if(NOT nvcc)
    add_skipped_test(Toolchain.${name} "WARPLINE_OLDEST_NVCC is not set")
    return()
  endif()
  set(paths "$<TARGET_PROPERTY:warpline_pytorch_flags,INCLUDE_DIRECTORIES>")
  add_test(NAME Toolchain.${name} COMMAND_EXPAND_LISTS
    COMMAND ${nvcc} "-I$<JOIN:$<FILTER:${paths},EXCLUDE,^/usr/include$>,;-I>" ${ARGN} -Werror all-warnings
            -Xcompiler=-Wall,-Wextra,-Werror,-fsyntax-only -c ${work}/everything.cu -o ${work}/${name}.o)
  set_tests_properties(Toolchain.${name} PROPERTIES COST 60)
endfunction()

# The front end sees the dialect and the flags. An older toolkit also has to accept the PTX.
add_toolchain_test(Cxx20WithPyTorchFlags ${CMAKE_CUDA_COMPILER}
  -std=c++20 ${pytorch_flags} -gencode arch=compute_90a,code=compute_90a -fdevice-syntax-only)
add_toolchain_test(OldestCudaWithPyTorchFlags "${WARPLINE_OLDEST_NVCC}"
  -std=c++17 ${pytorch_flags} -gencode arch=compute_90a,code=sm_90a)
add_toolchain_test(OldestCudaCxx20CheckedAmpere "${WARPLINE_OLDEST_NVCC}"
  -std=c++20 -DWARPLINE_CHECKED -gencode arch=compute_80,code=compute_80 -fdevice-syntax-only)

# NVRTC gets the umbrella header, every device header, and the codegen tests' kernels.
list(FILTER headers EXCLUDE REGEX "/include/warpline/host/")
list(TRANSFORM headers REPLACE "^.*/include/(warpline/.*)" "#include <\\1>\n")
string(JOIN "" device_side ${headers} "#include <codegen/kernels.cu>\n")
file(CONFIGURE OUTPUT ${work}/device_side.cu CONTENT "${device_side}")

if(TARGET CUDA::nvrtc)
  add_executable(compile_with_nvrtc compile_with_nvrtc.cpp)
  target_link_libraries(compile_with_nvrtc PRIVATE CUDA::nvrtc)
endif()

function(add_nvrtc_test name)
  if(NOT TARGET CUDA::nvrtc)
    add_skipped_test(Nvrtc.${name} "this toolkit has no NVRTC")
    return()
  endif()
  set(paths ${root}/include ${root}/tests ${CUDAToolkit_INCLUDE_DIRS})
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
  list(APPEND paths ${cccl})
  list(TRANSFORM paths PREPEND -I)
  add_test(NAME Nvrtc.${name} COMMAND compile_with_nvrtc ${work}/device_side.cu -default-device ${paths} ${ARGN})
  set_tests_properties(Nvrtc.${name} PROPERTIES PASS_REGULAR_EXPRESSION "^kernels:.* float_max .* ring ")
endfunction()

add_nvrtc_test(sm_80 -arch=sm_80 -std=c++17)
add_nvrtc_test(sm_90a -arch=sm_90a -std=c++17)
add_nvrtc_test(CheckedCxx20 -arch=sm_90a -std=c++20 -DWARPLINE_CHECKED)
