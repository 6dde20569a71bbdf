# The library under compilers and flags other than the build's own. None of these needs a GPU.
set(root ${PROJECT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})

set(pytorch_flags -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF_CONVERSIONS__
  -D__CUDA_NO_HALF2_OPERATORS__ -D__CUDA_NO_BFLOAT16_CONVERSIONS__ --expt-relaxed-constexpr)
add_executable(warpline_pytorch_flags pytorch_flags.cu)
target_link_libraries(warpline_pytorch_flags PRIVATE warpline_test_support)
target_compile_options(warpline_pytorch_flags PRIVATE ${pytorch_flags})
gtest_discover_tests(warpline_pytorch_flags DISCOVERY_TIMEOUT 60)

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
  -std=c++20 -DWARPLINE_CHECKED -DWARPLINE_TRACED -gencode arch=compute_80,code=compute_80 -fdevice-syntax-only)

# The warning for a target on which products are slow, as a user of an installed package gets it.
function(add_warning_test name expected)
  add_test(NAME ArchWarning.${name} COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 -isystem=${root}/include ${ARGN}
    -fatbin ${CMAKE_CURRENT_SOURCE_DIR}/one_product.cu -o ${work}/${name}.fatbin)
  if(expected)
    set_tests_properties(ArchWarning.${name} PROPERTIES FAIL_REGULAR_EXPRESSION error
      PASS_REGULAR_EXPRESSION "warning[^\n]*warpline: [^\n]*${expected}.*-arch=sm_90a.*WARPLINE_NO_ARCH_WARNING")
  endif()
endfunction()
add_warning_test(PlainSm90 "half speed" -arch=sm_90)
add_warning_test(DefaultTarget "cannot run" -arch=sm_75)
add_warning_test(Silenced "" -arch=sm_90 -DWARPLINE_NO_ARCH_WARNING -Werror all-warnings)
add_warning_test(NoneForSm90a "" -arch=sm_90a -Werror all-warnings)

# NVRTC gets the umbrella header, every device header, and the codegen tests' kernels.
list(FILTER headers EXCLUDE REGEX "/include/warpline/(host|kernels)/")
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
add_nvrtc_test(CheckedCxx20 -arch=sm_90a -std=c++20 -DWARPLINE_CHECKED -DWARPLINE_TRACED)
