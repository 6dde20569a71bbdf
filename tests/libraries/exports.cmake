# What a library exports, another library's copy may replace.
function(exports_of library result)
  execute_process(COMMAND ${NM} --dynamic --defined-only --demangle ${library}
    OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
  if(NOT symbols MATCHES "warpline::")
    message(FATAL_ERROR "${library} exports nothing of warpline, so it shows nothing")
  endif()
  set(${result} "${symbols}" PARENT_SCOPE)
endfunction()

exports_of(${OTHER_VERSION} symbols)
string(REGEX REPLACE "warpline::v999_[0-9]+::" "" symbols "${symbols}")
if(symbols MATCHES "[^\n]*warpline::[^\n]*")
  message(SEND_ERROR "this has no version: ${CMAKE_MATCH_0}")
endif()

# Only a library's own runtime knows its kernels and device variables.
exports_of(${CHECKED} symbols)
set(takes_a_kernel "warpline::[^\n]*void \\(\\*\\)\\([^\n]*source<")
if(symbols MATCHES "[^\n]*(${takes_a_kernel}|planned_launch|facts_of_kernel|checked_file|enable_checks)[^\n]*")
  message(SEND_ERROR "this must be WARPLINE_LOCAL: ${CMAKE_MATCH_0}")
endif()
