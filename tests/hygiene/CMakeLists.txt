# The headers beside a user's names and flags. None of these needs a GPU.
set(root ${PROJECT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR})
set(compile ${CMAKE_CUDA_COMPILER} -std=c++17 -I${root}/include -I${root}/examples
  -gencode arch=compute_90a,code=compute_90a -fdevice-syntax-only -Xcompiler=-fsyntax-only)

# Without the strict dialect, <complex.h> defines I.
add_test(NAME Hygiene.HostileNames COMMAND ${compile} -Xcompiler=-U__STRICT_ANSI__ -DWARPLINE_CHECKED -DWARPLINE_SHAKEN -DWARPLINE_TRACED
  -c ${CMAKE_CURRENT_SOURCE_DIR}/hostile.cu -o ${work}/hostile.o)

list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND "-isystem=" OUTPUT_VARIABLE system)
foreach(source public_names launchers tracing)
  add_test(NAME Hygiene.StrictWarnings.${source} COMMAND ${compile} ${system} -Werror all-warnings
    -Xcompiler=-Wall,-Wextra,-Wshadow,-Wconversion,-Wdouble-promotion,-Werror
    -c ${root}/tests/api/${source}.cu -o ${work}/${source}.o)
endforeach()

add_executable(no_exceptions no_exceptions.cu)
target_link_libraries(no_exceptions PRIVATE warpline::warpline)
target_compile_options(no_exceptions PRIVATE -Xcompiler=-fno-exceptions,-fno-rtti)
add_test(NAME Hygiene.NoExceptions COMMAND no_exceptions)
set_tests_properties(Hygiene.NoExceptions PROPERTIES PASS_REGULAR_EXPRESSION "^warpline: carve_out is 101")

find_program(WARPLINE_CLANG_QUERY clang-query-22)
if(WARPLINE_CLANG_QUERY)
  cmake_path(GET CUDAToolkit_BIN_DIR PARENT_PATH toolkit)
  add_test(NAME Hygiene.EveryCallOfTheTracerIsQualified COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/qualified_calls
    ${WARPLINE_CLANG_QUERY} ${toolkit} ${root}/tests/api/tracing.cu)
  add_test(NAME Hygiene.EveryCallIsQualified COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/qualified_calls
    ${WARPLINE_CLANG_QUERY} ${toolkit} ${root}/tests/api/launchers.cu)
else()
  add_skipped_test(Hygiene.EveryCallIsQualified "clang-query-22 is not installed")
endif()
