option(WARPLINE_BENCH_WITHOUT_GPU "Let the bench presets build the benchmarks where no GPU was found" OFF)

set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
warpline_find_or_fetch(benchmark google/benchmark v1.9.1 libbenchmark-dev benchmark)
warpline_own_flags()

file(GLOB sources CONFIGURE_DEPENDS *.cu support/*.cu support/*.cpp)
add_executable(warpline_benchmarks ${sources})
target_include_directories(warpline_benchmarks PRIVATE . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(warpline_benchmarks PRIVATE warpline::warpline benchmark::benchmark CUDA::cublas CUDA::cublasLt)
if(WARPLINE_NEWEST_CCCL)
  # The compiler would pass over a wrong folder in silence, and take the toolkit's CCCL.
  if(NOT EXISTS "${WARPLINE_NEWEST_CCCL}/cub/version.cuh" OR NOT IS_ABSOLUTE "${WARPLINE_NEWEST_CCCL}")
    message(FATAL_ERROR "WARPLINE_NEWEST_CCCL is '${WARPLINE_NEWEST_CCCL}'. "
      "It must be the full path of the folder that holds cub/, cuda/ and thrust/.")
  endif()
  target_include_directories(warpline_benchmarks BEFORE PRIVATE ${WARPLINE_NEWEST_CCCL})
endif()

# Whoever names the architectures is building for another machine.
if(CMAKE_CUDA_ARCHITECTURES_NATIVE MATCHES "^[0-9]" OR WARPLINE_ARCHITECTURES OR WARPLINE_BENCH_WITHOUT_GPU)
  warpline_add_parallel_target(build_benchmarks warpline_benchmarks)
  # By its path: naming the target would also have the outer, serial build compile it.
  set(program ${CMAKE_CURRENT_BINARY_DIR}/warpline_benchmarks)
  set_target_properties(warpline_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
  add_custom_target(run_benchmarks USES_TERMINAL COMMAND ${program} --out=${PROJECT_BINARY_DIR}/results.json)
  add_custom_target(run_sweeps USES_TERMINAL COMMAND ${program} --sweeps --out=${PROJECT_BINARY_DIR}/sweeps.json)
  add_dependencies(run_benchmarks build_benchmarks)
  add_dependencies(run_sweeps build_benchmarks)
else()
  foreach(target run_benchmarks run_sweeps)
    add_custom_target(${target} USES_TERMINAL VERBATIM COMMENT "No GPU was found, so nothing is built or measured."
      COMMAND ${CMAKE_COMMAND} -E echo "Recorded results are in benchmarks/results and docs/benchmarks.md."
      COMMAND ${CMAKE_COMMAND} -E echo "To look for a GPU again: cmake --preset bench --fresh"
      COMMAND ${CMAKE_COMMAND} -E echo "To build anyway: cmake --preset bench -DWARPLINE_BENCH_WITHOUT_GPU=ON")
  endforeach()
endif()
