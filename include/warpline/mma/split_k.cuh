// Several blocks that each sum a part of K for one tile, and then add their sums in a fixed order.
//
// In a cluster, each block puts its sums in its own shared memory. Then each takes a share of the
// tile, and reads that from all of them.
//
// In scratch, each block writes its sums to global memory, and the last to finish adds them all. So
// no block ever waits for one that may not be running.
#pragma once

#include <warpline/group/cluster.cuh>
#include <warpline/mma/fragment_memory.cuh>

WARPLINE_BEGIN

/// The steps from `first` on, `count` of them, that one block of a `split_k` sums.
struct step_range {
  int first;
  int count;
};

/// A kernel parameter: the blocks that differ only in `blockIdx.z` share the K of one `Rows` x
/// `Columns` tile of `T`. The same number of them gives the same bits, in a cluster and in scratch.
template <int Rows, int Columns, class T = float>
class split_k {
  static_assert(Rows >= 1 && Columns >= 8 && Columns % 8 == 0,
                "warpline: a split tile has a multiple of 8 columns");
  static constexpr int pitch = Columns + 4;  // A transposed fragment then meets every bank once.

 public:
  /// One block's sums: in its shared memory, or as an element of the scratch.
  class alignas(16) sums {
    friend class split_k;
    T values_[Rows][pitch];
  };

  /// The sums meet in a cluster, which spans the grid along z.
  split_k() = default;

  /// The sums meet in global memory. `scratch` has an element for each block. `arrivals` has one
  /// for each tile, which starts as zero and is left so.
  WARPLINE_HOST_DEVICE split_k(sums* scratch, unsigned* arrivals)
      : scratch_(scratch), arrivals_(arrivals) {}

  /// The calling block's part of `total` steps. The parts differ by one step at most, and some are
  /// empty if there are more parts than steps.
  WARPLINE_DEVICE static step_range steps(int total) {
    const unsigned each = static_cast<unsigned>(total) / gridDim.z;
    const unsigned longer = total - (each * gridDim.z);
    return {static_cast<int>((blockIdx.z * each) + detail::smaller(blockIdx.z, longer)),
            static_cast<int>(each + (blockIdx.z < longer ? 1 : 0))};
  }

  class meeting;

  /// Every thread of the cluster calls it, outside any roles, and only once if the sums meet in
  /// scratch. It is a block barrier, so `memory` may be bytes that the block has just finished
  /// with, such as its ring's. Only the first `valid_rows` are summed.
  WARPLINE_DEVICE meeting meet(sums& memory, int valid_rows, WARPLINE_SITE) const {
    // Sums would be missing, so any build stops here.
    if (in_cluster() && gridDim.z != detail::cluster_depth()) {
      detail::fail(site, "", "a split_k of {} parts without scratch runs in clusters of depth {}",
                   gridDim.z, detail::cluster_depth());
    }
    detail::expect_outside_roles(site);
    detail::sync_block();  // This block's threads have finished with `memory`.
    return meeting(*this, memory, detail::larger(detail::smaller(valid_rows, Rows), 0));
  }

 private:
  WARPLINE_DEVICE bool in_scratch() const { return gridDim.z > 1 && scratch_ != nullptr; }
  WARPLINE_DEVICE bool in_cluster() const { return gridDim.z > 1 && scratch_ == nullptr; }

  sums* scratch_ = nullptr;
  unsigned* arrivals_ = nullptr;
};

/// One tile's sums while they meet. Each block `put`s every valid element once, and then calls
/// `finish`.
template <int Rows, int Columns, class T>
class [[nodiscard]] split_k<Rows, Columns, T>::meeting {
 public:
  /// The threads that hold `f` call it: these are the block's sums from (row, column) of the tile
  /// on. `column` is even.
  template <class Fragment>
  WARPLINE_DEVICE void put(int row, int column, const Fragment& f, WARPLINE_SITE) const {
    expect_within<Fragment, Fragment::rows, Fragment::columns>(row, column, site);
    detail::each_pair(f, [&](T x, T y, int down, int across) {
      *reinterpret_cast<vec<T, 2>*>(&memory_.values_[row + down][column + across]) = {{x, y}};
    });
  }

  /// `put` of the transpose of `f`.
  template <class Fragment>
  WARPLINE_DEVICE void put_transposed(int row, int column, const Fragment& f, WARPLINE_SITE) const {
    expect_within<Fragment, Fragment::columns, Fragment::rows>(row, column, site);
    f.each([&](T x, cell at) { memory_.values_[row + at.column][column + at.row] = x; });
  }

  /// Every thread calls it, and waits for the sums. For each valid row and each fourth column, one
  /// thread of one block calls `visit(row, column, totals)` with a `vec<T, 4>`.
  template <class Visit>
  WARPLINE_DEVICE void finish(Visit visit) const {
    visit_all<1>([&](int row, int column, const auto& totals) { visit(row, column, totals[0]); });
  }

  /// The same for the left half of the columns, with `visit(row, column, left, right)`. `right` are
  /// the totals that lie half a tile further on.
  template <class Visit>
  WARPLINE_DEVICE void finish_in_pairs(Visit visit) const {
    visit_all<2>(
        [&](int row, int column, const auto& totals) { visit(row, column, totals[0], totals[1]); });
  }

 private:
  friend class split_k;

  /// A thread's loads for this many visits are in flight together, from each of two parts.
  static constexpr int together = Rows * Columns <= 2048 ? 1 : 16 / sizeof(T);
  template <int Pieces>
  static constexpr unsigned across = Columns / Pieces / 4;

  WARPLINE_DEVICE meeting(const split_k& split, sums& memory, int rows)
      : split_(split), memory_(memory), rows_(rows) {}

  template <class Fragment, int Down, int Across>
  WARPLINE_DEVICE static void expect_within(int row, int column, detail::call_site site) {
    static_assert(::cuda::std::is_same_v<typename Fragment::value_type, T>,
                  "warpline: a split_k and its fragments have the same type of sum");
    static_assert(Down <= Rows && Across <= Columns,
                  "warpline: a fragment must fit within its tile");
    detail::expect(row >= 0 && row + Down <= Rows && column >= 0 && column + Across <= Columns &&
                       column % 2 == 0,
                   site,
                   "a fragment at ({}, {}) must start at an even column and end within its tile",
                   row, column);
  }

  WARPLINE_DEVICE sums* in_scratch(unsigned part) const {
    return split_.scratch_ + (size_t{detail::block_in_plane()} * gridDim.z) + part;
  }

  /// Copies the block's sums to scratch, and returns whether it is the last of its tile to do so.
  WARPLINE_DEVICE bool is_last_to_leave() const {
    const auto* const from = reinterpret_cast<const vec<T, 4>*>(&memory_);
    auto* const to = reinterpret_cast<vec<T, 4>*>(in_scratch(blockIdx.z));
    for (int i = detail::rank_in_block(); i < rows_ * pitch / 4; i += detail::block_threads())
      to[i] = from[i];
    detail::sync_block();  // One thread releases the stores of all.
    bool last = false;
    if (detail::rank_in_block() == 0) {
      __threadfence();  // The last block must see this one's sums.
      last =
          ::atomicInc(&split_.arrivals_[detail::block_in_plane()], gridDim.z - 1) == gridDim.z - 1;
      __threadfence();  // Its reads must not come before the count.
    }
    ptx::rejoin_warp();
    return __syncthreads_or(static_cast<int>(last)) != 0;
  }

  template <int Pieces, class Visit>
  WARPLINE_DEVICE void visit_all(Visit visit) const {
    const unsigned count = rows_ * across<Pieces>;
    unsigned next = detail::rank_in_block();
    unsigned step = detail::block_threads();
    if (split_.in_cluster()) {
      cluster::sync();  // Every block's sums are in place.
      next += blockIdx.z * step;
      step *= gridDim.z;
    } else {
      detail::sync_block();  // Every thread's sums are in place.
      if (split_.in_scratch() && !is_last_to_leave()) return;
    }
#pragma unroll 1
    for (; next < count; next += together * step) {
      vec<T, 4> totals[together][Pieces];
      add_parts(totals, next, step, count);
#pragma unroll
      for (int i = 0; i < together; ++i) {
        const unsigned own = next + (i * step);
        if (own < count) visit(own / across<Pieces>, own % across<Pieces> * 4, totals[i]);
      }
    }
#if WARPLINE_ARCH >= 900
    if (split_.in_cluster()) {  // No block's memory may go while another reads it.
      detail::shake();
      ptx::cluster_arrive_relaxed();  // The loads have returned, and there is nothing to publish.
      cluster::wait();
    }
#endif
  }

  WARPLINE_DEVICE const sums* of_part(unsigned part) const {
    if (split_.in_scratch()) return in_scratch(part);
    if (part == blockIdx.z) return &memory_;
    return ptx::peer_pointer(
        &memory_, cluster::block_rank() + ((part - blockIdx.z) * detail::cluster_plane()));
  }

  template <int Pieces>
  WARPLINE_DEVICE void add_parts(vec<T, 4> (&totals)[together][Pieces], unsigned next,
                                 unsigned step, unsigned count) const {
    constexpr int at_once = together == 1 ? 4 : 2;
#pragma unroll
    for (int i = 0; i < together * Pieces; ++i) totals[i / Pieces][i % Pieces] = {};
#pragma unroll 1
    for (unsigned first = 0; first < gridDim.z; first += at_once) {
      vec<T, 4> loaded[at_once][together * Pieces] = {};
#pragma unroll
      for (int j = 0; j < at_once; ++j) {
        const sums* const part = of_part(first + j);
#pragma unroll
        for (int i = 0; i < together * Pieces; ++i) {
          const unsigned own = next + (i / Pieces * step);
          const unsigned column = 4 * ((own % across<Pieces>)+(i % Pieces * across<Pieces>));
          if (first + j < gridDim.z && own < count)
            loaded[j][i] =
                *reinterpret_cast<const vec<T, 4>*>(&part->values_[own / across<Pieces>][column]);
        }
      }
#pragma unroll
      for (int i = 0; i < at_once * together * Pieces * 4; ++i) {
        const int own = i / 4 % (together * Pieces);
        totals[own / Pieces][own % Pieces][i % 4] +=
            loaded[i / 4 / (together * Pieces)][own][i % 4];
      }
    }
  }

  split_k split_;
  sums& memory_;
  int rows_;
};

WARPLINE_END
