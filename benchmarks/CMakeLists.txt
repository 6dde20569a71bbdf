set(BENCHMARK_ENABLE_TESTING OFF)
set(BENCHMARK_ENABLE_INSTALL OFF)
warpline_find_or_fetch(benchmark google/benchmark v1.9.1)
warpline_own_flags()

file(GLOB sources CONFIGURE_DEPENDS *.cu support/*.cu support/*.cpp)
add_executable(warpline_benchmarks ${sources})
target_include_directories(warpline_benchmarks PRIVATE . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(warpline_benchmarks PRIVATE warpline::warpline benchmark::benchmark CUDA::cublas CUDA::cublasLt)

add_custom_target(run_benchmarks USES_TERMINAL
  COMMAND warpline_benchmarks --out=${PROJECT_BINARY_DIR}/results.json)
