// Reading a bias or a residual into spare registers while a tile's products run. Read after them,
// it would leave the tensor cores idle for microseconds a tile.
#pragma once

#include <warpline/kernels/gemm/epilogue.cuh>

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

/// What the epilogue `Job::ahead` adds to a thread's elements of `Rows` x `Width` of C. It works in
/// strips, narrow enough to leave registers for their temporaries.
template <class Job, int Rows, int Width>
class addend {
  using link = typename Job::ahead;
  using T = ::std::remove_const_t<::std::remove_pointer_t<decltype(link::values)>>;
  using pair = ::std::conditional_t<sizeof(T) == 2, unsigned, uint2>;
  static constexpr bool is_matrix = is_residual<link>;
  static constexpr int strip_width = Width % 32 == 0 ? 32 : 16;
  static constexpr int strips = Width / strip_width;
  using strip = wl::warpgroup_fragment<Rows, strip_width>;
  using whole = wl::warpgroup_fragment<Rows, Width>;
  static constexpr int in_slab = strip_width / 2;  // A thread's elements of a strip.

 public:
  /// Over how many products the loads are spread. All at once, a residual's would hold one up.
  /// With more than 4, ptxas spills the tile that waits.
  static constexpr int steps = is_matrix ? (::std::min)(strips, 4) : 1;

  /// The producer's warp calls it at each step of a `tile` of `TileRows`. In the first few it
  /// starts bringing a residual into L2, 64 columns at a time.
  template <int TileRows, class Warp>
  __device__ __forceinline__ static void prefetch([[maybe_unused]] const Job& job,
                                                  [[maybe_unused]] const Warp& warp,
                                                  [[maybe_unused]] wl::matrix_tile tile,
                                                  [[maybe_unused]] int step) {
    if constexpr (is_matrix) {
      if (step >= wl::ceil_div(Width, 64)) return;
      const auto lane = static_cast<int>(warp.thread_rank());
      const int within = (64 * step) + (32 * (lane % 2));
      const link& array = detail::link_of<link>(job.epilogue);
      const bool inside = within < Width && tile.column + within < job.p.n;
      const int end = inside ? (::min)(tile.row + TileRows, tile.row_end) : 0;
#pragma unroll 1
      for (int row = tile.row + (lane / 2); row < end; row += 16)
        wl::prefetch(array.values + (row * array.pitch) + tile.column + within);
      warp.sync();  // The lanes fill the next stage together.
    }
  }

  /// Reads one step's strips of the values that start at `at`.
  template <class Team>
  __device__ __forceinline__ void read(const Job& job, const Team& team, wl::matrix_tile at,
                                       int step) {
#pragma unroll
    for (int j = 0; j < strips; ++j) {
      if (j * steps / strips == step) read_strip(job, team, of_strip(at, j), pairs_[j]);
    }
  }

  /// As `detail::finished`. In the gated form, the right half of `sums` is the second product's.
  template <class Team, class Fragment>
  __device__ __forceinline__ whole finished(const Job& job, const Team& team, const Fragment& sums,
                                            wl::matrix_tile at) const {
    const auto prepared = [&](int j) __attribute__((always_inline)) {
      const auto up = wl::column_piece<strip_width>(sums, Job::is_gated ? j + strips : j);
      return detail::before_epilogues(job, team, wl::column_piece<strip_width>(sums, j), up,
                                      of_strip(at, j));
    };
    whole all(team);
    if constexpr (is_matrix || arrays_in<decltype(job.epilogue)> > 1) {
#pragma unroll
      for (int j = 0; j < strips; ++j) {
        strip values = prepared(j);
        detail::each_within(job, values, of_strip(at, j),
                            [&](float& x, wl::cell c, place own) { x = apply(job, x, j, c, own); });
        set_strip(all, j, values);
      }
    } else {
      // With only a bias no place matters, and there are registers for code without branches.
      if (Job::is_gated || job.p.alpha != 1 || job.p.beta != 0) {
#pragma unroll
        for (int j = 0; j < strips; ++j) set_strip(all, j, prepared(j));
      } else {
        all.each([&](float& x, wl::cell c) { x = static_cast<float>(sums[c]); });
      }
      all.each([&](float& x, wl::cell c) { x = apply(job, x, strip_of(c), within_strip(c), {}); });
    }
    return all;
  }

 private:
  __device__ static int number(wl::cell c) {
    return is_matrix ? c.index / 2 : c.index % in_slab / 4;
  }

  __device__ static wl::matrix_tile of_strip(wl::matrix_tile at, int j) {
    return {at.matrix, at.row, at.column + (j * strip_width), at.row_end};
  }

  __device__ static int strip_of(wl::cell c) { return c.index / in_slab % strips; }
  __device__ static wl::cell within_strip(wl::cell c) {
    c.index = (c.own_row / 2 * in_slab) + (c.index % in_slab);
    return c;
  }

  __device__ __forceinline__ static void set_strip(whole& all, int j, const strip& values) {
    all.each([&](float& x, wl::cell c) {
      if (strip_of(c) == j) x = values[within_strip(c)];
    });
  }

  /// The job's epilogues on the element at `c` of strip `j`.
  __device__ __forceinline__ float apply(const Job& job, float x, int j, wl::cell c,
                                         place at) const {
    wl::vec<T, 2> two;
    ::memcpy(&two, &pairs_[j][number(c)], sizeof(two));
    return detail::adding<link>(job.epilogue, x, at, two[c.index % 2]);
  }

  /// What lies outside C reads as zeros.
  template <class Team>
  __device__ __forceinline__ static void read_strip(const Job& job, const Team& team,
                                                    wl::matrix_tile at, pair* pairs) {
    const link& array = detail::link_of<link>(job.epilogue);
    int64_t pitch = 0;
    if constexpr (is_matrix) pitch = array.pitch;
    const T* const first = array.values + (at.matrix * array.stride) + (at.row * pitch) + at.column;
    const int columns = job.p.n - at.column;
    const auto each_pair = [&](auto load) {
      strip(team).each([&](auto, wl::cell c) {
        if (c.index % 2 != 0 || (!is_matrix && c.own_row != 0)) return;
        pair& own = pairs[number(c)];
        own = {};
        if (!is_matrix || at.row + c.row < at.row_end) load(own, first + (c.row * pitch), c.column);
      });
    };
    if (columns >= strip_width && pitch % 2 == 0 && wl::row_skew(first) % 2 == 0) {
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

  pair pairs_[strips][is_matrix ? strip::size / 2 : in_slab / 4];
};

/// The epilogues read what they need themselves.
struct no_addend {
  static constexpr int steps = 0;
};

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
