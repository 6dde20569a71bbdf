// The matrices of a GEMM, and their checks.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// Which dimension of an operand is contiguous. A `k_major` A is a row-major `m` x `k` array, and
/// an `mn_major` one is `k` x `m`. B is `n` x `k`, or `k` x `n`.
enum class order : unsigned char { k_major, mn_major };

namespace detail {

template <class T, class... Types>
inline constexpr bool is_among_types = (::std::is_same_v<T, Types> || ...);

template <class T>
using usual_result =
    ::std::conditional_t<sizeof(T) == 2, T,
                         ::std::conditional_t<wl::mma_traits<T>::has_narrow_sums, __nv_bfloat16,
                                              typename wl::mma_traits<T>::sum>>;

template <class Out>
using value_for = ::std::conditional_t<is_among_types<Out, int, double>, Out, float>;

}  // namespace detail

/// C = `alpha` * A * B^T + `beta` * C. By default all are row-major: `a` is `m` x `k`, `b` is `n` x
/// `k`, and `c` is `m` x `n`. `T` and `B` are a pair that `wl::mma_traits` allows. By default
/// `Out` is `T` for the 16-bit types, bfloat16 for fp8, and otherwise the type of the sums. `alpha`
/// and `beta` are int or double if C is, and otherwise float. As in BLAS, with a beta of 0 C is not
/// read, and with an alpha of 0 A and B are not.
template <class T, class Out = detail::usual_result<T>, order AOrder = order::k_major,
          order BOrder = order::k_major, class B = T>
struct problem {
  int m, n, k;
  const T* a;
  int64_t a_pitch;  ///< Elements from one row of the array to the next.
  const B* b;
  int64_t b_pitch;  ///< The same for B.
  Out* c;
  int64_t c_pitch;  ///< The same for C.
  detail::value_for<Out> alpha = 1;
  detail::value_for<Out> beta = 0;
};

/// A `problem` whose A and B differ: e4m3 and e5m2, or `int8_t` and `uint8_t`.
template <class A, class B, class Out = detail::usual_result<A>>
using mixed_problem = problem<A, Out, order::k_major, order::k_major, B>;

namespace detail {

/// `p`, but with a k of 0 and an alpha of 1 if either was 0. The kernel then reads neither A nor B,
/// and never multiplies by zero something that is not finite.
template <class T, class Out = T, order AOrder = order::k_major, order BOrder = order::k_major,
          class B = T>
problem<T, Out, AOrder, BOrder, B> simplified(problem<T, Out, AOrder, BOrder, B> p) {
  if (p.k == 0 || (p.alpha == 0 && p.k > 0)) {
    p.k = 0;
    p.alpha = 1;
  }
  return p;
}

/// `count` matrices that start `stride` elements apart.
struct repeated {
  int count = 1;
  int64_t stride = 0;
};

/// Checks an array that moves in vectors of 16 bytes. With `mn_major`, it is stored transposed.
template <class T>
wl::byte_span require_vectors(const char* name, const T* data, int rows, int columns, int64_t pitch,
                              order stored, repeated many) {
  constexpr int most = 0x7fff0000;  // A tile may hang over the edge, and TMA counts in 32 bits.
  if (stored == order::mn_major) ::std::swap(rows, columns);
  wl::byte_span all = wl::require_matrix(name, data, many.count == 0 ? (::std::min)(rows, 0) : rows,
                                         columns, pitch);
  wl::require(rows <= most && columns <= most, name, " is ", rows, " x ", columns,
              "; neither may exceed ", most);
  wl::require(pitch % wl::vec<T>::size == 0, name, " has a pitch of ", pitch,
              " elements, but it must be a multiple of 16 bytes");
  wl::require(all.begin % 16 == 0, name, " must be aligned to 16 bytes");
  if (many.count <= 1 || all.begin == all.end) return all;
  wl::require(
      many.stride % wl::vec<T>::size == 0 && (many.stride == 0 || many.stride >= columns) &&
          many.stride < (int64_t{1} << 38) && many.stride < (int64_t{1} << 48) / many.count,
      name, " has a stride of ", many.stride,
      " elements between matrices; it must be a multiple of 16 bytes, and 0 or from a row of ",
      columns, " up to 2^38");
  all.end += static_cast<size_t>((many.count - 1) * many.stride) * sizeof(T);
  return all;
}

/// What a row of B stores of its `k` elements.
inline int stored_columns(int k, bool is_sparse) {
  return is_sparse && k > 0 ? static_cast<int>(wl::sparse_columns(k)) : k;
}

struct spans {
  wl::byte_span a, b, c;
};

/// Throws `wl::error` unless a kernel can take A, B and C.
template <class T, class Out, order AOrder, order BOrder, class B>
spans require_matrices(const problem<T, Out, AOrder, BOrder, B>& p, repeated a = {},
                       repeated b = {}, repeated c = {}, bool sparse_b = false) {
  const auto out = detail::require_vectors("c", p.c, p.m, p.n, p.c_pitch, order::k_major, c);
  if (c.count > 1 && out.begin != out.end) {
    const bool stacked = c.stride >= ((p.m - 1) * p.c_pitch) + p.n;
    const bool side_by_side = c.stride >= p.n && p.c_pitch >= ((c.count - 1) * c.stride) + p.n;
    wl::require(stacked || side_by_side, "the matrices of c overlap: its stride is ", c.stride,
                " elements, and its pitch ", p.c_pitch);
  }
  const spans all{detail::require_vectors("a", p.a, p.m, p.k, p.a_pitch, AOrder, a),
                  detail::require_vectors("b", p.b, p.n, detail::stored_columns(p.k, sparse_b),
                                          p.b_pitch, BOrder, b),
                  out};
  wl::require_apart(out, all.a);
  wl::require_apart(out, all.b);
  return all;
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
