// Atomic updates that CUDA lacks, and ones that combine a group's updates first.
//
// All are relaxed and device-wide, like `atomicAdd`, on global or shared memory.
#pragma once

#include <warpline/collective/reduce.cuh>
#include <warpline/collective/shuffle.cuh>
#include <warpline/collective/vote.cuh>

WARPLINE_BEGIN

/// Replaces `*at` with `update(*at)` and returns the old value. `update` may run more than once.
/// `T` is any plain type of 2, 4 or 8 bytes, aligned to its size.
template <class T, class Update>
WARPLINE_DEVICE T atomic_update(T* at, Update update, WARPLINE_SITE) {
  static_assert(detail::is_plain_data<T> && (sizeof(T) == 2 || sizeof(T) == 4 || sizeof(T) == 8),
                "warpline: an atomic value is trivially copyable and has 2, 4 or 8 bytes");
  detail::expect(detail::is_aligned(at, sizeof(T)), site,
                 "an atomic of {} bytes must be aligned to that", sizeof(T));
  using bits = detail::unsigned_of<sizeof(T)>;
  auto* as_bits = reinterpret_cast<bits*>(at);
  bits seen = *static_cast<volatile bits*>(as_bits);
  for (;;) {
    const T next = update(detail::from_bits<T>(seen));
    const bits found = atomicCAS(as_bits, seen, detail::from_bits<bits>(next));
    if (found == seen) return detail::from_bits<T>(seen);  // As bits, or a NaN would loop for ever.
    seen = found;
  }
}

namespace detail {

template <class T, class = void>
inline constexpr bool has_atomic_add = false;
template <class T>
inline constexpr bool
    has_atomic_add<T, ::cuda::std::void_t<decltype(atomicAdd(::cuda::std::declval<T*>(),
                                                             ::cuda::std::declval<T>()))>> = true;

template <class T>
WARPLINE_DEVICE T fetch_add(T* at, T x) {
  if constexpr (is_integer<T> && sizeof(T) >= 4) {
    using bits = unsigned_of<sizeof(T)>;
    return static_cast<T>(::atomicAdd(reinterpret_cast<bits*>(at), static_cast<bits>(x)));
  } else if constexpr (has_atomic_add<T>) {
    return atomicAdd(at, x);  // Like an operator, it may be the user's own for their type.
  } else {
    static_assert(
        never<T>,
        "warpline: atomic addition takes 32- and 64-bit integers, and what atomicAdd takes");
    return x;
  }
}

template <bool Max, class Bits>
WARPLINE_DEVICE Bits fetch_extremum_of_bits(void* at, Bits x) {
  return Max ? atomicMax(static_cast<Bits*>(at), x) : atomicMin(static_cast<Bits*>(at), x);
}

template <bool Max, class T>
WARPLINE_DEVICE T fetch_extremum(T* at, T x) {
  static_assert((is_integer<T> || is_float<T>) && sizeof(T) >= 2,
                "warpline: an atomic minimum or maximum needs a number of 2, 4 or 8 bytes");
  if constexpr (sizeof(T) == 2) {
    return warpline::atomic_update(at, [x](T old) { return extremum<Max, true>{}(old, x); });
  } else if constexpr (!is_float<T> && !(is_integer<T> && sizeof(T) > 2)) {
    return x;
  } else if constexpr (is_integer<T>) {
    return static_cast<T>(detail::fetch_extremum_of_bits<Max, wide_integer<T>>(at, x));
  } else {
    // Positive floats sort as signed integers do, and negative ones in reverse as unsigned
    // integers. A NaN gets the sign that makes it win.
    const auto bits = detail::flip_negative(detail::to_key<Max>(x));
    return bits >= 0 ? detail::from_bits<T>(detail::fetch_extremum_of_bits<Max>(at, bits))
                     : detail::from_bits<T>(detail::fetch_extremum_of_bits<!Max>(
                           at, static_cast<unsigned_of<sizeof(T)>>(bits)));
  }
}

/// False only if all active lanes have different addresses. `__match_any_sync` takes a step for
/// each distinct value, so where addresses rarely repeat, a few votes on a hash are much cheaper.
WARPLINE_DEVICE bool may_collide(unsigned active, const void* at) {
  constexpr int hash_bits = 14;  // 32 random addresses then raise a false alarm 3% of the time.
  const unsigned hash =
      static_cast<unsigned>(reinterpret_cast<::cuda::std::uintptr_t>(at)) * 0x9e3779b1U;
  unsigned alike = active & ~(1U << ptx::lane());
#pragma unroll
  for (int bit = 32 - hash_bits; bit < 32; ++bit) {
    const bool set = (hash & (1U << bit)) != 0;
    const unsigned votes = __ballot_sync(active, static_cast<int>(set));
    alike &= set ? votes : ~votes;
  }
  return __any_sync(active, static_cast<int>(alike != 0)) != 0;
}

}  // namespace detail

/// Sets `*at` to the `maximum` of itself and `x`, and returns the old value. For numbers of 2, 4 or
/// 8 bytes. A floating-point `*at` must start as a number or an infinity.
template <class T>
WARPLINE_DEVICE T atomic_max(T* at, detail::same<T> x) {
  return detail::fetch_extremum<true>(at, x);
}

/// Like `atomic_max`, with `minimum`.
template <class T>
WARPLINE_DEVICE T atomic_min(T* at, detail::same<T> x) {
  return detail::fetch_extremum<false>(at, x);
}

/// Collective, up to a block. Sums the members' `x`, and adds that to `*at` with one atomic. All
/// pass the same `at`.
template <class Group, class T>
WARPLINE_DEVICE void atomic_add(const Group& group, T* at, detail::same<T> x, WARPLINE_SITE) {
  x = reduce(group, x, plus{}, detail::no_scratch{}, site);
  if (group.thread_rank() == 0) detail::fetch_add(at, x);
}

/// Collective, up to a block. One `atomic_max` with the largest of the members' `x`.
template <class Group, class T>
WARPLINE_DEVICE void atomic_max(const Group& group, T* at, detail::same<T> x, WARPLINE_SITE) {
  x = reduce(group, x, maximum{}, detail::no_scratch{}, site);
  if (group.thread_rank() == 0) warpline::atomic_max(at, x);
}

/// Collective, up to a block. One `atomic_min` with the smallest of the members' `x`.
template <class Group, class T>
WARPLINE_DEVICE void atomic_min(const Group& group, T* at, detail::same<T> x, WARPLINE_SITE) {
  x = reduce(group, x, minimum{}, detail::no_scratch{}, site);
  if (group.thread_rank() == 0) warpline::atomic_min(at, x);
}

/// Adds 1 and returns the old value, an index that no other caller gets. Any threads may call it;
/// lanes that do so together on one counter share one atomic.
template <class T>
WARPLINE_DEVICE T atomic_increment(T* counter) {
  static_assert(detail::is_integer<T>, "warpline: a counter is an integer of 32 or 64 bits");
  const auto lanes = detail::lanes_at(__activemask(), counter);
  T first = 0;
  if (lanes.rank() == 0) first = detail::fetch_add(counter, static_cast<T>(lanes.size()));
  return detail::from_lane(lanes, first, lanes.lane_of(0)) + static_cast<T>(lanes.rank());
}

/// Collective, up to a block. Reserves `n` consecutive indices for each member, in rank order, with
/// one atomic on `counter`. Returns the first of the caller's.
template <class Group, class T>
WARPLINE_DEVICE T atomic_reserve(const Group& group, T* counter, detail::same<T> n, WARPLINE_SITE) {
  static_assert(detail::is_integer<T>, "warpline: a counter is an integer of 32 or 64 bits");
  const auto [offset, total] =
      exclusive_scan_with_total(group, n, T{0}, plus{}, detail::no_scratch{}, site);
  T first = 0;
  if (group.thread_rank() == 0 && total != 0) first = detail::fetch_add(counter, total);
  return broadcast(group, first, 0, detail::no_scratch{}, site) + offset;
}

/// `*at += x`. Any threads may call it; lanes that do so together on one address share one atomic.
template <class T>
WARPLINE_DEVICE void atomic_add_keyed(T* at, detail::same<T> x) {
  const unsigned active = __activemask();
  bool adds = true;
  if (detail::may_collide(active, at)) {
    // Each lane links to the next lane with its address. Pointer jumping along the links sums all
    // the lists at once, each into its lowest lane.
    const unsigned equal = detail::lanes_at(active, at).mask();
    const unsigned above = equal & ptx::lanes_above();
    const detail::some_lanes lanes{active};
    unsigned link = above == 0 ? detail::warp_size : __ffs(static_cast<int>(above)) - 1;
    adds = (equal & ptx::lanes_below()) == 0;
    while (detail::ballot(lanes, link < detail::warp_size) != 0) {
      const bool linked = link < detail::warp_size;
      const unsigned from = linked ? link : ptx::lane();
      const T more = detail::from_lane(lanes, x, from);
      link = detail::from_lane(lanes, link, from);
      if (linked) x = plus{}(x, more);
    }
  }
  if (adds) detail::fetch_add(at, x);
}

/// Adds `n` half or bfloat16 values to `at[0]` to `at[n - 1]`, two per atomic where alignment
/// allows. It touches no other element.
template <class T>
WARPLINE_DEVICE void atomic_add_packed(T* at, const T* values, int n) {
  static_assert(detail::is_half<T>, "warpline: packed addition is for half and bfloat16");
  using pair =
      ::cuda::std::conditional_t<::cuda::std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
  int i = 0;
  if (n > 0 && !detail::is_aligned(at, sizeof(pair))) atomicAdd(at, values[i++]);
  for (; i + 1 < n; i += 2)
    atomicAdd(reinterpret_cast<pair*>(at + i), pair(values[i], values[i + 1]));
  if (i < n) atomicAdd(at + i, values[i]);
}

WARPLINE_END
