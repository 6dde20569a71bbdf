# The layout and API checks must refuse a copy of the tree with faulty headers several folders deep.
file(REMOVE_RECURSE ${WORK})
file(COPY ${ROOT}/include ${ROOT}/examples ${ROOT}/docs DESTINATION ${WORK})
file(COPY ${ROOT}/tests/api DESTINATION ${WORK}/tests)
set(headers ${WORK}/include/warpline)
file(WRITE ${headers}/sync/a/b/bad.cuh [[
#include <warpline/host/launch.cuh>
inline void unlisted() {
  asm("exit;");
  printf("x");
}
]])
file(WRITE ${headers}/sync/detail/leaks.cuh "\ninline void leaked() {}\n")
file(WRITE ${headers}/sync/hidden.cuh "\nnamespace detail {\ninline void f() {}\n}  // namespace detail\n")
file(WRITE ${headers}/kernels/gemm/cheats.cuh "\nnamespace detail {\nusing wl::detail::poll;\n}  // namespace detail\n")
file(REMOVE ${headers}/core/check.cuh)

function(expect_complaints script)
  execute_process(COMMAND ${CMAKE_COMMAND} -DROOT=${WORK} -P ${ROOT}/tests/${script} ERROR_VARIABLE said)
  string(REGEX REPLACE "[ \n]+" " " said "${said}")
  foreach(complaint IN LISTS ARGN)
    if(NOT said MATCHES "${complaint}")
      message(SEND_ERROR "${script} did not say '${complaint}', but: ${said}")
    endif()
  endforeach()
endfunction()

expect_complaints(layout/check.cmake "bad.cuh has asm" "bad.cuh has printf" "bad.cuh includes from host"
  "cheats.cuh goes beyond the public API" "core/check.cuh was released")
expect_complaints(api/check.cmake "wl::unlisted is public" "leaks.cuh declares leaked"
  "hidden.cuh declares nothing public")
