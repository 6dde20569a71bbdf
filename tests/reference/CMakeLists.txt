# The contracts from which the API reference is made. None of these needs a GPU.
find_program(WARPLINE_DOXYGEN doxygen)
find_program(WARPLINE_PYTHON python3)
if(WARPLINE_DOXYGEN AND WARPLINE_PYTHON)
  add_test(NAME Reference.EveryNameHasAContract
    COMMAND ${WARPLINE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/check.py ${WARPLINE_DOXYGEN} ${PROJECT_SOURCE_DIR})
  add_test(NAME Reference.AMissingContractIsFound
    COMMAND ${CMAKE_COMMAND} -DPYTHON=${WARPLINE_PYTHON} -DDOXYGEN=${WARPLINE_DOXYGEN} -DROOT=${PROJECT_SOURCE_DIR}
      -DWORK=${CMAKE_CURRENT_BINARY_DIR}/faulty_tree -P ${CMAKE_CURRENT_SOURCE_DIR}/catches.cmake)
else()
  foreach(test EveryNameHasAContract AMissingContractIsFound)
    add_skipped_test(Reference.${test} "doxygen or python3 is not installed")
  endforeach()
endif()
