# The check must refuse a copy of the tree with every kind of name that lacks a contract, and must
# complain of nothing else.
file(REMOVE_RECURSE ${WORK})
file(COPY ${ROOT}/include ${ROOT}/docs DESTINATION ${WORK})
set(headers ${WORK}/include/warpline)
file(WRITE ${headers}/sync/faulty.cuh [[
// Names without contracts.
#pragma once

WARPLINE_BEGIN

namespace detail {
struct bare_fn {
  template <class Group>
  WARPLINE_DEVICE int operator()(const Group& group, WARPLINE_SITE) const { return 0; }
};
inline void hidden() {}
}  // namespace detail

WARPLINE_FUNCTION_OBJECT detail::bare_fn bare_object{};

// An ordinary comment is no contract.
static void bare_function() {}

using bare_alias = int;

struct bare_type {};

/// It names `named_value`.
enum class choice { named_value, bare_value };

/// It names `named_field`.
class alignas(16) described {
 public:
  described() = default;
  /// A contract covers no other overload.
  WARPLINE_DEVICE void bare_overload(int x);
  WARPLINE_DEVICE void bare_overload(float x);
  WARPLINE_DEVICE void bare_member(WARPLINE_SITE) const;
  int named_field;
  int bare_field;
  int field_with_own;  ///< A contract after it.
  /// A contract right after another.
  int next_field;

 private:
  int hidden_;
};

WARPLINE_END
]])
file(WRITE ${headers}/kernels/gemm/faulty.cuh [[
// A kernel's call without a contract.
#pragma once

WARPLINE_BEGIN
namespace kernels::gemm {
inline void bare_kernel() {}
}  // namespace kernels::gemm
WARPLINE_END
]])

execute_process(COMMAND ${PYTHON} ${ROOT}/tests/reference/check.py ${DOXYGEN} ${WORK}
  ERROR_VARIABLE said RESULT_VARIABLE status)
if(status EQUAL 0)
  message(SEND_ERROR "the check passed")
endif()
set(rest "${said}")
foreach(name "faulty.cuh:14: bare_object" bare_function bare_alias bare_type bare_value bare_overload bare_member
             bare_field bare_kernel)
  if(NOT said MATCHES "${name} has no contract")
    message(SEND_ERROR "the check missed ${name}, and said: ${said}")
  endif()
  string(REGEX REPLACE "[^\n]*${name} has no contract\n" "" rest "${rest}")
endforeach()
if(rest MATCHES "faulty.cuh")
  message(SEND_ERROR "the check also said: ${rest}")
endif()
