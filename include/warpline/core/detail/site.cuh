// The caller's file and line, for the reports of checked and traced builds.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

#if defined(WARPLINE_CHECKED) || defined(WARPLINE_TRACED)

/// Where the user called the library. As a default argument, `here()` names the caller.
struct call_site {
  const char* file;
  int line;
  WARPLINE_HOST_DEVICE static constexpr call_site here(const char* path = __builtin_FILE(),
                                                       int number = __builtin_LINE()) {
    return {path, number};
  }
};

/// Copies `from`, or only its end if it is too long, so that a path keeps its file name.
template <int N>
WARPLINE_DEVICE void copy_text(char (&to)[N], const char* from) {
  int length = 0;
#pragma unroll 1
  while (from[length] != 0) ++length;
  const int skip = detail::larger(length - (N - 1), 0);
#pragma unroll 1
  for (int i = skip; i <= length; ++i) to[i - skip] = from[i];
}

#else

struct call_site {
  WARPLINE_HOST_DEVICE static constexpr call_site here() { return {}; }
};

#endif

}  // namespace detail
WARPLINE_END

/// The defaulted last parameter that gives those builds the caller's file and line. No overload
/// of such a call, and no constructor of its arguments, may have a dependent expression in its
/// signature: nvcc would report that expression's line and not the caller's.
#define WARPLINE_SITE \
  [[maybe_unused]] ::warpline::detail::call_site site = ::warpline::detail::call_site::here()
