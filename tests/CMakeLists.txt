set(INSTALL_GTEST OFF)
set(BUILD_GMOCK OFF)
warpline_find_or_fetch(GTest google/googletest v1.15.2 libgtest-dev gtest)
warpline_own_flags()
include(GoogleTest)

function(add_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION skipped)
endfunction()

add_library(warpline_test_support INTERFACE)
target_include_directories(warpline_test_support INTERFACE . ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(warpline_test_support INTERFACE warpline::warpline GTest::gtest_main)

file(GLOB sources CONFIGURE_DEPENDS
  builds/*.cu collective/*.cu examples/*.cu host/*.cu kernels/*.cu memory/*.cu mma/*.cu newcomer/*.cu
  pipeline/*.cu sync/*.cu)
add_executable(warpline_tests ${sources})
target_link_libraries(warpline_tests PRIVATE warpline_test_support)
# Together these need more memory than a GPU has, so they take turns.
set(huge "*Huge*:*Past3?Bits*:*MoreThan32Bits*:*Past2To31")
gtest_discover_tests(warpline_tests DISCOVERY_TIMEOUT 60 TEST_FILTER -${huge})
gtest_discover_tests(warpline_tests DISCOVERY_TIMEOUT 60 TEST_FILTER ${huge} PROPERTIES RESOURCE_LOCK memory)

add_executable(warpline_generated generated/launch.cu generated/pairs.cu generated/types.cu)
target_link_libraries(warpline_generated PRIVATE warpline_test_support)
if(WARPLINE_CHECKED OR WARPLINE_SHAKEN)
  # As one program, the interpreter would then take ptxas over 20 GB.
  set_target_properties(warpline_generated PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
endif()
gtest_discover_tests(warpline_generated DISCOVERY_TIMEOUT 60)

foreach(build shaken unshaken)
  add_executable(races_${build} shaken/races.cu)
  target_link_libraries(races_${build} PRIVATE warpline_test_support)
  gtest_discover_tests(races_${build} TEST_PREFIX ${build}. NO_PRETTY_VALUES DISCOVERY_TIMEOUT 60)
endforeach()
if(NOT WARPLINE_SHAKEN)
  target_compile_definitions(races_shaken PRIVATE WARPLINE_SHAKEN=1)
endif()

file(GLOB mistakes CONFIGURE_DEPENDS checked/*.cu)
add_executable(warpline_mistakes ${mistakes})
target_link_libraries(warpline_mistakes PRIVATE warpline_test_support)
target_compile_definitions(warpline_mistakes PRIVATE WARPLINE_CHECKED)
# When several processes trap on one GPU at once, one may wait for ever. Such tests take turns.
gtest_discover_tests(warpline_mistakes DISCOVERY_TIMEOUT 60 PROPERTIES RESOURCE_LOCK trap)

file(GLOB traced CONFIGURE_DEPENDS traced/*.cu)
add_executable(warpline_traced ${traced})
target_link_libraries(warpline_traced PRIVATE warpline_test_support)
target_compile_definitions(warpline_traced PRIVATE WARPLINE_TRACED)
gtest_discover_tests(warpline_traced DISCOVERY_TIMEOUT 60)

add_executable(with_gpu support/with_gpu.cpp)
target_include_directories(with_gpu PRIVATE .)
target_link_libraries(with_gpu PRIVATE CUDA::cudart_static)
get_directory_property(examples DIRECTORY ${PROJECT_SOURCE_DIR}/examples DEFINITION examples)
if(WARPLINE_UNITY_BUILD)
  warpline_batch_sources(warpline_tests ${warpline_cores})
  warpline_batch_sources(warpline_mistakes 1)
  warpline_batch_sources(warpline_traced 1)
  warpline_batch_programs(warpline_examples ${examples})
endif()
list(REMOVE_ITEM examples occupancy)
add_test(NAME Example.occupancy COMMAND occupancy A100 256 64 48 512 32 0)
set_tests_properties(Example.occupancy PROPERTIES
  PASS_REGULAR_EXPRESSION "3 blocks.*limited by shared memory.*beside them: 1")
add_test(NAME Example.occupancy.OtherSpellings COMMAND occupancy h200 256 64 49152 512 32 0B)
add_test(NAME Example.occupancy.Architecture COMMAND occupancy sm_90a 256 64 48KB 512 32 0)
set_tests_properties(Example.occupancy.OtherSpellings Example.occupancy.Architecture PROPERTIES
  PASS_REGULAR_EXPRESSION "4 blocks.*beside them: 0")
add_test(NAME Example.occupancy.BadSize COMMAND occupancy H100 256 64 48MB)
set_tests_properties(Example.occupancy.BadSize PROPERTIES PASS_REGULAR_EXPRESSION "48MB. is not a size")
foreach(example IN LISTS examples)
  add_test(NAME Example.${example} COMMAND with_gpu $<TARGET_FILE:${example}>)
  set_tests_properties(Example.${example} PROPERTIES SKIP_RETURN_CODE 77)
endforeach()

set_tests_properties(Example.deadlock PROPERTIES RESOURCE_LOCK trap)

foreach(check Layout.Rules:layout/check Layout.TheChecksSeeEveryDepth:layout/catches Api.NoNameIsMissing:api/check
              Docs.TheTutorialShowsItsLessons:docs/excerpts Docs.LinksLeadToFiles:docs/links)
  string(REGEX MATCH "(.*):(.*)" matched ${check})
  add_test(NAME ${CMAKE_MATCH_1} COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -DWORK=${CMAKE_CURRENT_BINARY_DIR}/faulty_tree -P ${CMAKE_CURRENT_SOURCE_DIR}/${CMAKE_MATCH_2}.cmake)
endforeach()

if(WARPLINE_THOROUGH_TESTS)
  include(compiler_tests.cmake)
  add_subdirectory(builds)
  add_subdirectory(hygiene)
  add_subdirectory(libraries)
  add_subdirectory(package)
  add_subdirectory(reference)
  add_subdirectory(toolchain)
endif()
