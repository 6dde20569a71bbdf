# Holds the SASS of machine_code.cu, for ARCH, to what the library relies on ptxas for.
execute_process(COMMAND ${NVCC} -std=c++17 -I${ROOT}/include -gencode arch=compute_${ARCH},code=sm_${ARCH}
  -cubin ${ROOT}/tests/codegen/machine_code.cu -o ${WORK} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${NVDISASM} -c ${WORK} OUTPUT_VARIABLE sass COMMAND_ERROR_IS_FATAL ANY)

string(FIND "${sass}" ".text.restricted_after_wait:" start)
string(SUBSTRING "${sass}" ${start} -1 body)
string(FIND "${body}" ACQBULK wait)
string(FIND "${body}" LDG load)
if(wait EQUAL -1 OR load LESS wait)
  message(SEND_ERROR "a load through a restricted pointer lies above the wait for the previous kernel")
endif()

string(REGEX MATCHALL USETMAXREG changes "${sass}")
list(LENGTH changes count)
if(NOT count EQUAL 4 OR sass MATCHES "syscall|CALL.ABS")
  message(SEND_ERROR "two roles must each set and restore their budget, with no call; there are ${count} changes")
endif()
