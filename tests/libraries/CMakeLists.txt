# Shared libraries that each use warpline and link their own CUDA runtime, in one process.
if(WARPLINE_CHECKED)
  return()  # Two of them have to be unchecked.
endif()

foreach(variant plain checked other_version)
  add_library(library_${variant} MODULE library.cu)
  target_link_libraries(library_${variant} PRIVATE warpline::warpline)
  # Nothing is inlined or hidden, so the loader may bind any call to another library's copy.
  target_compile_options(library_${variant} PRIVATE -Xcompiler=-fno-inline)
  set(${variant} $<TARGET_FILE:library_${variant}>)
endforeach()
target_compile_definitions(library_checked PRIVATE WARPLINE_CHECKED)

set(config ${PROJECT_SOURCE_DIR}/include/warpline/core/config.cuh)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${config})
file(READ ${config} text)
string(REGEX REPLACE "(#define WARPLINE_VERSION_MAJOR) [0-9]+" "\\1 999" text "${text}")
file(GENERATE OUTPUT other_version/warpline/core/config.cuh CONTENT "${text}")
target_include_directories(library_other_version BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/other_version)

add_executable(load_libraries load_libraries.cpp)
target_link_libraries(load_libraries PRIVATE ${CMAKE_DL_LIBS})

set(CheckedFirst ${checked} ${plain} ${other_version})
set(CheckedLast ${other_version} ${plain} ${checked})
foreach(order CheckedFirst CheckedLast)
  foreach(scope local global)
    set(name TwoLibraries.${order}.${scope})
    add_test(NAME ${name}.Host COMMAND load_libraries host ${scope} ${${order}})
    add_test(NAME ${name}.Gpu COMMAND with_gpu $<TARGET_FILE:load_libraries> gpu ${scope} ${${order}})
    set_tests_properties(${name}.Gpu PROPERTIES SKIP_RETURN_CODE 77 RESOURCE_LOCK trap)
  endforeach()
endforeach()

add_test(NAME TwoLibraries.Exports COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DCHECKED=${checked}
  -DOTHER_VERSION=${other_version} -P ${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake)
