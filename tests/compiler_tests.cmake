# Tests that only run the compiler. None needs a GPU.
set(root ${PROJECT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR}/compiled)
file(MAKE_DIRECTORY ${work})
set(to_ptx ${CMAKE_CUDA_COMPILER} -std=c++17 -I${root}/include -arch=compute_90 -x cu -ptx)

add_test(NAME Layout COMMAND ${CMAKE_COMMAND} -DROOT=${root} -P ${CMAKE_CURRENT_SOURCE_DIR}/layout/check.cmake)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${root}/include ${root}/include/*.cuh)
foreach(header IN LISTS headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  file(CONFIGURE OUTPUT ${work}/${name}.cu CONTENT "#include <${header}>\n")
  add_test(NAME HeaderAlone.${header} COMMAND ${to_ptx} -Werror all-warnings ${work}/${name}.cu -o ${work}/${name}.ptx)
endforeach()

set(misuse ${CMAKE_CURRENT_SOURCE_DIR}/compile_fail/misuse.cu)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${misuse})
add_test(NAME Misuse.NoneCompiles COMMAND ${to_ptx} ${misuse} -o ${work}/misuse.ptx)
file(STRINGS ${misuse} cases REGEX "if defined")
foreach(case IN LISTS cases)
  string(REGEX MATCH "defined\\((.*)\\) +// (.*)" matched "${case}")
  add_test(NAME Misuse.${CMAKE_MATCH_1} COMMAND ${to_ptx} -D${CMAKE_MATCH_1} ${misuse} -o ${work}/${CMAKE_MATCH_1}.ptx)
  set_tests_properties(Misuse.${CMAKE_MATCH_1} PROPERTIES PASS_REGULAR_EXPRESSION "error[^\n]*${CMAKE_MATCH_2}")
endforeach()

function(add_codegen_test name source arch flags)
  add_test(NAME Codegen.${name} COMMAND ${CMAKE_COMMAND} -DNVCC=${CMAKE_CUDA_COMPILER} -DROOT=${root} -DARCH=${arch}
    -DSOURCE=${source} -DFLAGS=${flags} -DWORK=${work}/${name} -P ${CMAKE_CURRENT_SOURCE_DIR}/codegen/check.cmake)
endfunction()

file(GLOB example_headers CONFIGURE_DEPENDS RELATIVE ${root}/examples ${root}/examples/*/*.cuh)
list(TRANSFORM example_headers REPLACE ".+" "#include <\\0>\n")
string(JOIN "" all_examples ${example_headers})
file(CONFIGURE OUTPUT ${work}/examples.cu CONTENT "${all_examples}")
foreach(arch 75 80 90a 120)
  add_codegen_test(sm_${arch} ${CMAKE_CURRENT_SOURCE_DIR}/codegen/kernels.cu ${arch} "")
  add_codegen_test(examples_sm_${arch} ${work}/examples.cu ${arch} "")
endforeach()
add_codegen_test(checked ${CMAKE_CURRENT_SOURCE_DIR}/codegen/kernels.cu 90a -DWARPLINE_CHECKED)
