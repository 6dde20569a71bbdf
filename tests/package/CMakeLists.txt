# The ways to get warpline. Each script builds an example in a folder outside the checkout.
function(add_package_test name script)
  add_test(NAME Package.${name} COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -DNVCC=${CMAKE_CUDA_COMPILER} -DCXX=${CMAKE_CXX_COMPILER} -DGENERATOR=${CMAKE_GENERATOR}
    -DWITH_GPU=$<TARGET_FILE:with_gpu> -P ${CMAKE_CURRENT_SOURCE_DIR}/${script}.cmake)
  set_tests_properties(Package.${name} PROPERTIES COST 15 SKIP_REGULAR_EXPRESSION "skipped: no git")
endfunction()

add_package_test(Install install)
set_tests_properties(Package.Install PROPERTIES COST 100)
add_package_test(Archive archive)
add_package_test(FetchContent fetch_content)
add_package_test(IncludePath include_path)
add_test(NAME Package.ExamplesStandAlone COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
  -P ${CMAKE_CURRENT_SOURCE_DIR}/examples_stand_alone.cmake)
