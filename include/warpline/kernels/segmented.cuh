// Reduces each segment of an array, given by offsets on the device. The time depends on the numbers
// of elements and segments, and hardly on the segments' lengths.
#pragma once

#include <algorithm>

#include <warpline/kernels/segmented/small.cuh>
#include <warpline/kernels/segmented/tile.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

/// The method, the tiles and the scratch of one call. They do not depend on the GPU, so neither do
/// the bits of the results.
template <class T>
struct plan {
  using shape = tiling<T>;
  /// A small input takes at most this many rounds of loads, even if one block gets all of it.
  static constexpr int most_rounds = 16;
  static constexpr int most_small_elements = most_rounds * 32 * small_warps<T> * batch_of<T>;
  static constexpr int most_small_segments = 1024 * small_warps<T>;
  static_assert(most_small_elements >= shape::weight &&
                    most_small_segments * shape::offset_weight >= shape::weight,
                "warpline: `join_tiles` needs two tiles");
  /// A few times as many as run at once. Beyond that, their own searches cost more than a kernel
  /// that finds all cuts.
  static constexpr int most_tiles_that_search = 2560;

  bool is_small = true;
  int64_t tiles = 0;
  wl::scratch_layout scratch;
  wl::scratch_layout::array<cut<int64_t>> cuts;
  wl::scratch_layout::array<ending> endings;
  wl::scratch_layout::array<char> totals;

  plan(int64_t count, int64_t segments) {
    constexpr int64_t most = (int64_t{1} << 29) * shape::weight;
    wl::require(count >= 0 && count <= most, "count is ", count, "; it must be 0 to ", most);
    wl::require(segments >= 0 && segments <= most / shape::offset_weight, "segments is ", segments,
                "; it must be 0 to ", most / shape::offset_weight);
    is_small = segments == 0 || (count <= most_small_elements && segments <= most_small_segments);
    if (is_small) return;
    tiles = wl::ceil_div(count + (segments * shape::offset_weight) + 1, shape::weight);
    if (tiles > most_tiles_that_search) cuts = scratch.add<cut<int64_t>>(tiles + 1);
    endings = scratch.add<ending>(tiles);
    totals = scratch.add<char>((2 * tiles * shape::total_bytes) + int64_t{alignof(T)});
  }

  template <class Problem>
  void launch_small(const Problem& p, cudaStream_t stream) const {
    constexpr int64_t spread = 256;  // So many segments get a block each.
    const int64_t blocks =
        (::std::max)((::std::min)(p.segments, spread), wl::ceil_div(p.segments, small_warps<T>));
    wl::launch(wl::config(stream).grid(blocks).block(32 * small_warps<T>), reduce_small<Problem>,
               p);
  }

  template <class Problem>
  void launch_tiles(const Problem& p, void* memory, cudaStream_t stream) const {
    using total = typename Problem::total;
    // The scratch is aligned to 16 bytes, and a total may need more.
    char* const start = totals.in(memory);
    auto* const heads =
        reinterpret_cast<total*>(start + ((0 - reinterpret_cast<uintptr_t>(start)) % alignof(T)));
    const edges<total> left{endings.in(memory), heads, heads + tiles};

    auto each_tile = wl::config(stream).grid(tiles).block(shape::threads);
    cut<typename Problem::offset_type>* found = nullptr;
    if (tiles > most_tiles_that_search) {
      found = reinterpret_cast<decltype(found)>(cuts.in(memory));
      wl::launch(wl::config(stream)
                     .grid(wl::ceil_div(tiles + 1, cut_threads >> cut_lane_bits))
                     .block(cut_threads),
                 cut_tiles<Problem>, p, found, static_cast<unsigned>(tiles));
      each_tile.dependent();
    }
    wl::launch(each_tile, reduce_tiles<Problem>, p, found, left);
    constexpr int threads = 32 * join_warps<total>;
    wl::launch(wl::config(stream).grid(wl::ceil_div(tiles - 1, threads)).block(threads).dependent(),
               join_tiles<Problem>, p, left, static_cast<int>(tiles));
  }
};

}  // namespace detail

/// The scratch for `count` elements in `segments` segments, with any operator and offsets. Its
/// contents do not matter.
template <class T>
size_t scratch_bytes(int64_t count, int64_t segments) {
  return detail::plan<T>(count, segments).scratch.bytes();
}

/// Sets `out[s]` to `init` combined, in order, with the elements of `in` from `offsets[s]` up to
/// `offsets[s + 1]`. `op` is associative. `offsets` holds `segments + 1` integers of 32 or 64 bits,
/// on the device. One below 0 counts as 0, and one above `count` as `count`. If they decrease
/// anywhere, all of `out` is unspecified, but nothing outside the arrays is touched.
template <class T, class Offset, class Op>
void reduce(const T* in, int64_t count, const Offset* offsets, int64_t segments, T* out,
            const ::cuda::std::remove_cv_t<T>& init, Op op, void* scratch, size_t scratch_size,
            cudaStream_t stream) {
  static_assert(::cuda::std::is_integral_v<Offset> && (sizeof(Offset) == 4 || sizeof(Offset) == 8),
                "warpline: offsets are integers of 32 or 64 bits");
  const wl::named_range range("warpline::segmented::reduce");
  using problem = detail::problem<T, Offset, Op>;
  const detail::plan<T> plan(count, segments);
  const auto values = wl::require_array("in", in, count);
  const auto bounds = wl::require_array("offsets", offsets, segments > 0 ? segments + 1 : 0);
  const auto output = wl::require_array("out", out, segments);
  const auto state = plan.scratch.require(scratch, scratch_size);
  wl::require_apart(output, values, state);
  wl::require_apart(output, bounds, state);
  if (segments == 0) return;

  const auto highest = static_cast<Offset>(
      (::std::min<uint64_t>)(count, (::cuda::std::numeric_limits<Offset>::max)()));
  const problem p{in, count, offsets, highest, segments, out, init, op};
  if (plan.is_small) {
    plan.launch_small(p, stream);
  } else {
    plan.launch_tiles(p, scratch, stream);
  }
}

/// `reduce` with `plus`, from zero. Integers wrap. Half and bfloat16 add in float and round once.
template <class T, class Offset>
void sum(const T* in, int64_t count, const Offset* offsets, int64_t segments, T* out, void* scratch,
         size_t scratch_size, cudaStream_t stream) {
  segmented::reduce(in, count, offsets, segments, out, T{}, wl::plus{}, scratch, scratch_size,
                    stream);
}

}  // namespace kernels::segmented
WARPLINE_END
