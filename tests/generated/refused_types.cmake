# SOURCE must give as many errors as it says, each an assertion of the library's.
execute_process(COMMAND ${NVCC} -std=c++17 -I${ROOT}/include -I${ROOT}/tests -arch=compute_90 -ptx ${SOURCE} -o ${WORK}
  OUTPUT_VARIABLE log ERROR_VARIABLE log)
string(REPLACE ";" "," log "${log}")
string(REGEX MATCHALL "error: [^\n]*" errors "${log}")
list(LENGTH errors count)
list(FILTER errors EXCLUDE REGEX "static assertion failed with \"warpline: ")
file(STRINGS ${SOURCE} expected REGEX "expected errors: ")
if(errors OR NOT expected MATCHES ": ${count}$")
  message(FATAL_ERROR "${count} errors, of which these are not the library's: ${errors}")
endif()
