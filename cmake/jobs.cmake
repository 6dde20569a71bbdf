# As many jobs as there are cores. A preset cannot ask how many that is, so the presets give no job
# count, and build the targets below.
include(ProcessorCount)
ProcessorCount(warpline_cores)
if(warpline_cores EQUAL 0)
  set(warpline_cores 1)
endif()

set_property(GLOBAL APPEND PROPERTY JOB_POOLS cores=${warpline_cores})
set(CMAKE_JOB_POOL_COMPILE cores)
set(CMAKE_JOB_POOL_LINK cores)

# Adds `name`, which builds `targets` on all cores. Ninja does so by itself, within the pool. Other
# generators take one job unless told, so there it starts a second build that is told.
function(warpline_add_parallel_target name)
  if(CMAKE_GENERATOR MATCHES Ninja)
    add_custom_target(${name})
    add_dependencies(${name} ${ARGN})
  else()
    add_custom_target(${name} USES_TERMINAL VERBATIM
      COMMAND ${CMAKE_COMMAND} -E env --unset=MAKEFLAGS --unset=MAKELEVEL
              ${CMAKE_COMMAND} --build ${PROJECT_BINARY_DIR} --config $<CONFIG> --parallel ${warpline_cores} --target ${name}_inner)
    add_custom_target(${name}_inner)
    add_dependencies(${name}_inner ${ARGN})
  endif()
endfunction()

function(warpline_programs_under folder result)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(inner IN LISTS folders)
    warpline_programs_under(${inner} more)
    list(APPEND targets ${more})
  endforeach()
  set(${result} ${targets} PARENT_SCOPE)
endfunction()

function(warpline_add_test_targets)
  warpline_programs_under(${PROJECT_SOURCE_DIR}/tests tests)
  warpline_programs_under(${PROJECT_SOURCE_DIR}/examples examples)
  warpline_add_parallel_target(build_tests ${tests} ${examples})
  # The tests share one GPU and its memory.
  set(jobs ${warpline_cores})
  if(jobs GREATER 8)
    set(jobs 8)
  endif()
  add_custom_target(run_tests USES_TERMINAL VERBATIM WORKING_DIRECTORY ${PROJECT_BINARY_DIR}
    COMMAND ${CMAKE_CTEST_COMMAND} -C $<CONFIG> --parallel ${jobs} --output-on-failure --timeout 600 --no-tests=error)
  add_dependencies(run_tests build_tests)
endfunction()
