// A transpose as its kernels see it.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::transpose {
namespace detail {

inline constexpr int threads = 256;

/// Only bits move, so all types of one size share their kernels, and need no constructor.
template <class T>
using bits_of =
    ::std::conditional_t<sizeof(T) <= 2, ::std::conditional_t<sizeof(T) == 1, uint8_t, uint16_t>,
                         ::std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>;

/// `in` has `rows` and `columns`, both above 0.
template <class T>
struct problem {
  const T* in;
  int64_t in_pitch;
  T* out;
  int64_t out_pitch;
  int64_t rows;
  int64_t columns;
};

}  // namespace detail
}  // namespace kernels::transpose
WARPLINE_END
