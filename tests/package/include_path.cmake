# No build system: a copy of include/, and one nvcc command.
include(${CMAKE_CURRENT_LIST_DIR}/outside.cmake)

file(COPY ${ROOT}/include ${ROOT}/examples/multistage_stream DESTINATION ${work})
run(${NVCC} -std=c++17 -I include multistage_stream/main.cu -o program)
finish(program)
