// Reading a bias or a residual into spare registers while a tile's products run. Read after them,
// it would leave the tensor cores idle for microseconds a tile.
#pragma once

#include <warpline/kernels/gemm/job.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// The last epilogue of type `Link` in a chain.
template <class Link, class First, class Second>
__device__ __forceinline__ const Link& link_of(const both<First, Second>& chain) {
  if constexpr (::std::is_same_v<Second, Link>) {
    return chain.second;
  } else {
    return detail::link_of<Link>(chain.first);
  }
}

/// `chain(x, at)`, where that epilogue is known to add `y`.
template <class Link, class First, class Second, class T>
__device__ __forceinline__ float adding(const both<First, Second>& chain, float x, place at, T y) {
  if constexpr (::std::is_same_v<Second, Link>) {
    return detail::with_added(chain.first(x, at), y);
  } else {
    return chain.second(detail::adding<Link>(chain.first, x, at, y), at);
  }
}

/// What the epilogue `Link` adds to the elements that a thread has of a `Fragment`.
template <class Link, class Fragment>
class addend {
  using T = ::std::remove_const_t<::std::remove_pointer_t<decltype(Link::values)>>;
  using pair = ::std::conditional_t<sizeof(T) == 2, unsigned, uint2>;
  static constexpr int per_slab = Fragment::columns / 2;
  static constexpr bool is_matrix = is_residual<Link>;

 public:
  /// For the fragment that starts at `at`.
  template <class Job, class Group>
  __device__ __forceinline__ void read(const Job& job, const Group& group, wl::matrix_tile at) {
    const Link& link = detail::link_of<Link>(job.epilogue);
    int64_t pitch = 0;
    if constexpr (is_matrix) pitch = link.pitch;
    const T* const first = link.values + (at.matrix * link.stride) + (at.row * pitch) + at.column;
    const int columns = job.p.n - at.column;
    const auto each_pair = [&](auto load) {
      Fragment(group).each([&](auto, wl::cell c) {
        if (c.index % 2 != 0 || (!is_matrix && c.own_row != 0)) return;
        pair& own = pairs_[number(c)];
        own = {};
        if (!is_matrix || at.row + c.row < at.row_end) load(own, first + (c.row * pitch), c.column);
      });
    };
    if (columns >= Fragment::columns && pitch % 2 == 0 && wl::row_skew(first) % 2 == 0) {
      each_pair([](pair& own, const T* row, int column) {
        own = *reinterpret_cast<const pair*>(row + column);
      });
    } else {
      each_pair([&](pair& own, const T* row, int column) {
        wl::vec<T, 2> two{};
        if (column < columns) two[0] = row[column];
        if (column + 1 < columns) two[1] = row[column + 1];
        ::memcpy(&own, &two, sizeof(own));
      });
    }
  }

  /// The job's epilogues on the element at `c`.
  template <class Job>
  __device__ __forceinline__ float apply(const Job& job, float x, wl::cell c, place at) const {
    wl::vec<T, 2> two;
    ::memcpy(&two, &pairs_[number(c)], sizeof(two));
    return detail::adding<Link>(job.epilogue, x, at, two[c.index % 2]);
  }

 private:
  static constexpr int count = is_matrix ? Fragment::size / 2 : per_slab / 4;
  __device__ static int number(wl::cell c) {
    return is_matrix ? c.index / 2 : c.index % per_slab / 4;
  }

  pair pairs_[count];
};

/// The epilogues read what they need themselves.
template <class Fragment>
class addend<none, Fragment> {
 public:
  template <class Job>
  __device__ __forceinline__ static auto apply(const Job& job, typename Job::value x, wl::cell,
                                               place at) {
    return job.epilogue(x, at);
  }
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
