// Reduces the segments within one tile.
//
// The elements wait in shared memory, and each offset sets a mark: a bit at its element. A thread
// goes through consecutive elements, and at each mark stores the total so far and begins again. A
// segmented scan over the threads then completes each thread's first total. So every element and
// every offset costs the same, whatever the segments' lengths.
//
// Three threads of five elements, with offsets at c and j. A dot is not the tile's:
//
//     elements   . . a b  c    d e f g h    i j    . . .
//     marks      1 1 1 0  1    0 0 0 0 0    0 1    1 1 1
//     totals     . . .    ab                  c-i  j . .
#pragma once

#include <warpline/kernels/segmented/cut.cuh>
#include <warpline/kernels/segmented/join.cuh>
#include <warpline/kernels/segmented/marks.cuh>

WARPLINE_BEGIN
namespace kernels::segmented {
namespace detail {

/// `to - from`, brought into the range from 0 to `most`.
template <class Integer>
__device__ __forceinline__ int distance_up_to(Integer from, Integer to, int most) {
  return to > from ? static_cast<int>((::min)(to - from, static_cast<Integer>(most))) : 0;
}

/// Where a tile lies in shared memory: its elements, then a total for each mark, then the bit of
/// each offset. A tile with more offsets has fewer elements.
template <class Problem>
struct placement {
  using shape = typename Problem::shape;
  using total = typename Problem::total;
  static constexpr int alignment = alignof(total) > 16 ? alignof(total) : 16;
  /// Marks that are no offset's: before the first element, and after the last in its thread.
  static constexpr int other_marks = shape::vector + shape::per_thread;
  static constexpr int bytes = ((shape::room + shape::per_thread) * shape::bytes) +
                               ((other_marks + 1) * int{sizeof(total)}) + alignment;

  int offsets;
  int elements;
  unsigned begin;  ///< The place of the first element, which keeps its distance from 16 bytes.
  unsigned end;
  unsigned read_end;  ///< The end of the last thread that has work.

  template <class Cut>
  __device__ placement(const Problem& p, const Cut& from, const Cut& to) {
    // The limits change nothing unless offsets decrease.
    constexpr int heaviest = shape::weight + shape::offset_weight - 1;
    offsets = detail::distance_up_to(from.offsets, to.offsets, heaviest / shape::offset_weight);
    elements = detail::distance_up_to(from.element, to.element,
                                      heaviest - (offsets * shape::offset_weight));
    begin = static_cast<unsigned>(reinterpret_cast<uintptr_t>(p.in + from.element) / shape::bytes %
                                  shape::vector);
    end = begin + elements;
    read_end = ((end / shape::per_thread) + 1) * shape::per_thread;
  }

  __device__ unsigned totals_at() const {
    return ((read_end * shape::bytes) + alignment - 1) / alignment * alignment;
  }
  __device__ unsigned bits_at() const {
    return totals_at() + (((offsets + other_marks + 1) & -2) * int{sizeof(total)});
  }
};

/// Goes through one thread's elements, and stores the total so far at each mark. A mark at the
/// first element has no total yet. Returns the total after the last mark.
template <class Problem, class Mask>
__device__ __forceinline__ typename Problem::total total_between_marks(
    const Problem& p, const typename Problem::value* elements, const Mask& marks,
    typename Problem::total* totals) {
  using shape = typename Problem::shape;
  struct alignas(shape::bytes * shape::vector % 16 == 0 ? 16 : 1) alignas(typename Problem::value)
      vector {
    typename Problem::value at[shape::vector];
  };
  auto running = Problem::sums::widen(elements[0]);
#pragma unroll
  for (int first = 0; first < shape::per_thread; first += shape::vector) {
    const vector loaded = *reinterpret_cast<const vector*>(elements + first);
#pragma unroll
    for (int i = first; i < first + shape::vector; ++i) {
      auto next = Problem::sums::widen(loaded.at[i - first]);
      if ((marks[i / 32] & (1U << (i % 32))) != 0) {
        if (i > 0) *totals = running;
        ++totals;
      } else if (i > 0) {
        next = p.combine(running, next);
      }
      running = next;
    }
  }
  return running;
}

/// Marks the element of each offset, and keeps the number of that bit.
template <class Problem, class Marks>
__device__ __forceinline__ void mark_offsets(const Problem& p,
                                             const cut<typename Problem::offset_type>& from,
                                             const placement<Problem>& at, Marks& marks,
                                             unsigned short* bits) {
  using offset = typename Problem::offset_type;
  constexpr int threads = Problem::shape::threads;
  constexpr int batch = 4;  // Loads in flight.
  const offset* const offsets = p.offsets + from.offsets;
  const offset least = from.element;
  const offset most = least + at.elements;
#pragma unroll 1
  for (int first = static_cast<int>(threadIdx.x); first < at.offsets; first += batch * threads) {
    offset given[batch];
    for (int i = 0; i < batch; ++i)
      given[i] = first + (i * threads) < at.offsets ? offsets[first + (i * threads)] : 0;
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if (first + (i * threads) < at.offsets) {
        const auto within = static_cast<int>((::min)((::max)(given[i], least), most) - least);
        const unsigned bit = Marks::bit_of(at.begin + within);
        bits[first + (i * threads)] = static_cast<unsigned short>(bit);
        marks.set(bit);
      }
    }
  }
}

/// One block for each tile, which leaves its `edges` for `join_tiles`. If `cuts` is null, it
/// searches for its own.
template <class Problem>
__global__ void __launch_bounds__(Problem::shape::threads)
    reduce_tiles(const Problem p, const cut<typename Problem::offset_type>* cuts,
                 const edges<typename Problem::total> left) {
  using shape = typename Problem::shape;
  using sums = typename Problem::sums;
  using value = typename Problem::value;
  using total = typename Problem::total;
  using table = mark_table<shape::threads, shape::per_thread>;
  __shared__ __align__(256) unsigned char bytes[placement<Problem>::bytes];
  __shared__ table marks;
  __shared__ cut<typename Problem::offset_type> ends[2];
  __shared__ wl::barrier landed;
  const auto team = wl::block_team<shape::warps>();
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const unsigned rank = threadIdx.x;
  const auto op = sums::on_totals(p.op);
  const total init = sums::widen(p.init);

  wl::allow_next_kernel();
  marks.clear();
  if (const unsigned side = team.warp_rank(); side < 2) {
    wl::wait_for_previous_kernel();  // `cut_tiles` must have written the cuts.
    const auto found =
        cuts != nullptr ? cuts[blockIdx.x + side] : detail::find_cut<5>(warp, p, blockIdx.x + side);
    if (warp.thread_rank() == 0) ends[side] = found;
  }
  landed.init(team);  // It synchronises: all must see both ends, and the cleared marks.

  const auto from = ends[0];
  const placement<Problem> at(p, from, ends[1]);
  auto* const elements = reinterpret_cast<value*>(bytes);
  auto* const totals = reinterpret_cast<total*>(bytes + at.totals_at());
  auto* const bits = reinterpret_cast<unsigned short*>(bytes + at.bits_at());
  const int offsets = at.offsets;
  // Whole vectors are copied, except at the ends of the array.
  const int64_t origin = static_cast<int64_t>(from.element) - at.begin;
  const int skipped = origin < 0 ? static_cast<int>(at.begin) : 0;
  const int padded = static_cast<int>(at.end + shape::vector - 1) & -shape::vector;
  wl::copy_async(team, elements + skipped, p.in + (origin + skipped),
                 static_cast<int>((::min)(p.count - origin, int64_t{padded})) - skipped, landed);
  detail::mark_offsets(p, from, at, marks, bits);
  // Marks outside the tile's elements keep the operator from what lies there.
  marks.set_each(0, at.begin + 1);
  marks.set_each(at.end, at.read_end);
  landed.arrive_and_wait();  // The elements have landed, and all marks and bits are written.

  const auto own = marks.of(rank);
  const int own_marks = table::count(own);
  const int before = wl::exclusive_scan(team, own_marks, 0, wl::plus{});
  marks.number(own, before);
  const value* const mine = elements + (rank * shape::per_thread);
  const bool has_work = rank * shape::per_thread < at.read_end;
  total open = init;
  if (wl::all(warp, has_work && own_marks == 0)) {  // The same, compiled without the tests.
    open = detail::total_between_marks(p, mine, typename table::mask{}, totals);
  } else if (has_work) {
    open = detail::total_between_marks(p, mine, own, totals + before);
  }
  const total carried = wl::segmented_inclusive_scan(team, open, own_marks > 0 || !has_work, op);
  team.sync();  // The next thread's first total is written, and all marks are numbered.
  // Each thread completes the first total of the next.
  if (const int next = before + own_marks; (rank + 1) * shape::per_thread < at.read_end) {
    const auto theirs = marks.of(rank + 1);
    if ((theirs[0] & 1) != 0) {
      totals[next] = carried;
    } else if (table::count(theirs) > 0) {
      totals[next] = op(carried, totals[next]);
    }
  }
  team.sync();  // All totals are complete.

  // `start` combined with the elements from one mark up to the next.
  const auto after = [&](total start, unsigned bit, unsigned next_bit) {
    if (next_bit > bit) start = op(start, totals[marks.rank_of(next_bit)]);
    return start;
  };
  value* const out = p.out + from.offsets;
#pragma unroll 4
  for (int i = static_cast<int>(rank); i < offsets - 1; i += shape::threads)
    out[i] = sums::narrow(after(init, bits[i], bits[i + 1]));

  if (rank != shape::threads - 1) return;  // One thread writes the edges.
  const unsigned begin = table::bit_of(at.begin);
  const unsigned end = table::bit_of(at.end);
  const unsigned first = offsets > 0 ? bits[0] : end;
  const total head = first > begin ? totals[marks.rank_of(first)] : init;
  const int64_t start =
      static_cast<int64_t>(from.latest) + ((from.offsets - 1) * shape::offset_weight);
  left.endings[blockIdx.x] = {
      offsets > 0 ? from.offsets : -1,
      detail::distance_up_to(int64_t{0}, start / shape::weight, static_cast<int>(blockIdx.x)),
      first > begin};
  left.heads[blockIdx.x] = head;
  left.tails[blockIdx.x] = offsets > 0 ? after(init, bits[offsets - 1], end) : head;
}

}  // namespace detail
}  // namespace kernels::segmented
WARPLINE_END
