// Asynchronous copies from global to shared memory by a group.
#pragma once

#include <warpline/core/detail/options.cuh>
#include <warpline/memory/cache.cuh>
#include <warpline/sync/barrier.cuh>

WARPLINE_BEGIN

/// Option: use cp.async even where TMA could do the copy.
struct via_cp_async {};

/// Option: use cp.async and keep the lines in L1. Copies of 4 and 8 bytes always do.
struct through_l1 {};

/// Option: both pointers are aligned to `Bytes` (4, 8 or 16), and each copy moves that much.
template <int Bytes>
struct width {};

/// How much to copy: `valid` elements, followed by zeros up to `total`.
struct copy_count {
  int valid;
  int total;

  /// Copies `count` elements, and adds no zeros.
  // NOLINTNEXTLINE(google-explicit-constructor): a plain number is the common case.
  WARPLINE_HOST_DEVICE copy_count(int count) : valid(detail::larger(count, 0)), total(count) {}

  /// Copies at most `padded` of the `available` elements, and adds zeros up to `padded`.
  /// `available` may be all that is left of a long array, or negative.
  WARPLINE_HOST_DEVICE copy_count(int64_t available, int padded)
      : valid(static_cast<int>(
            detail::smaller<int64_t>(detail::larger<int64_t>(available, 0), padded))),
        total(padded) {}
};

namespace detail {

template <class... Options>
inline constexpr bool allows_tma =
    !is_one_of<via_cp_async, Options...> && !is_one_of<through_l1, Options...>;

/// Both pointers are aligned to `Bytes`.
template <int Bytes, bool ThroughL1>
WARPLINE_DEVICE void copy_unit(void* to, const void* from) {
  if constexpr (WARPLINE_ARCH >= 800 && Bytes >= 4) {
    ptx::cp_async<Bytes, Bytes == 16 && !ThroughL1>(to, from);
  } else {
    // Known to be global, several loads can start before the first store to shared memory.
    const void* const global = __cvta_global_to_generic(__cvta_generic_to_global(from));
    *static_cast<unit<Bytes>*>(to) = *static_cast<const unit<Bytes>*>(global);
  }
}

/// Copies `valid` bytes and zeroes the rest. cp.async could do that itself, but at the end of an
/// allocation memcheck reports it as a read of the whole unit.
template <int Bytes, bool ThroughL1>
WARPLINE_DEVICE void copy_unit(char* to, const char* from, int valid) {
  if (valid == Bytes) {
    detail::copy_unit<Bytes, ThroughL1>(to, from);
  } else if (valid == 0) {
    *reinterpret_cast<unit<Bytes>*>(to) = {};
  } else if constexpr (Bytes > 1) {
    int at = 0;
#pragma unroll 1
    for (; at + 4 <= valid; at += 4) detail::copy_unit<4, true>(to + at, from + at);
#pragma unroll 1
    for (; at < Bytes; ++at) to[at] = at < valid ? from[at] : char{0};
  }
}

template <int Bytes, bool ThroughL1, class Group>
WARPLINE_DEVICE void copy_units(const Group& group, char* to, const char* from, int valid,
                                int total) {
  const unsigned whole = static_cast<unsigned>(valid) / Bytes;
  warpline::for_each(group, whole, [&](unsigned i) {
    detail::copy_unit<Bytes, ThroughL1>(to + (i * Bytes), from + (i * Bytes));
  });
  const int step = static_cast<int>(group.num_threads()) * Bytes;
#pragma unroll 1
  for (int at = static_cast<int>(whole + group.thread_rank()) * Bytes; at < total; at += step) {
    if (at + Bytes <= total) {
      detail::copy_unit<Bytes, ThroughL1>(to + at, from + at, detail::larger(valid - at, 0));
    } else {  // Less than a unit is left, and the bytes after it are not ours.
#pragma unroll 1
      for (int i = at; i < total; ++i) to[i] = i < valid ? from[i] : char{0};
    }
  }
}

/// One thread calls it, before its arrival at `bar`.
WARPLINE_DEVICE void start_bulk(void* to, const void* from, unsigned bytes, mbarrier& bar,
                                cache_hint hint) {
  bar.expect_bytes(bytes);
  ptx::bulk_load(to, from, bytes, bar.native(), detail::policy_of(hint));
}

/// Starts a copy. With a barrier, TMA takes the whole vectors. Like every `start_` function, it
/// returns whether the group may have used cp.async, which a barrier must be told to wait for.
template <class... Options, class Group, class T>
WARPLINE_DEVICE bool start_copy(const Group& group, T* to, const T* from, copy_count count,
                                [[maybe_unused]] mbarrier* bar, [[maybe_unused]] cache_hint hint,
                                call_site site) {
  constexpr int promised = number_of<width, 0, Options...>;
  constexpr bool l1 = is_one_of<through_l1, Options...>;
  static_assert(
      (is_one_of<Options, via_cp_async, through_l1, width<4>, width<8>, width<16>> && ...),
      "warpline: a copy's options are width<4>, width<8>, width<16>, through_l1 and via_cp_async");
  static_assert(is_plain_data<T>, "warpline: a copy needs a trivially copyable type");
  static_assert(within_block<Group>, "warpline: a copy's group lies within one block");
  detail::expect_reachable(group, site);
  shake();
  auto* dst = reinterpret_cast<char*>(to);
  const auto* src = reinterpret_cast<const char*>(from);
  int valid = count.valid * static_cast<int>(sizeof(T));
  int total = count.total * static_cast<int>(sizeof(T));
  const unsigned low_bits = ptx::shared_address(to) |
                            static_cast<unsigned>(reinterpret_cast<::cuda::std::uintptr_t>(from));
  detail::expect(ptx::is_shared(to) && (valid == 0 || ptx::is_global(from)), site,
                 "an async copy goes from global to shared memory");
  detail::expect(total >= 0, site, "a copy of {} elements", count.total);
  if constexpr (promised != 0) {
    detail::expect(low_bits % promised == 0, site,
                   "a copy of width {} needs both pointers aligned to that", promised);
  }
  const auto fits = [&](int bytes) {
    return promised != 0 ? promised == bytes : int{alignof(T)} >= bytes || low_bits % bytes == 0;
  };

  if constexpr (WARPLINE_ARCH >= 900 && allows_tma<Options...>) {
    const int bulk = valid & ~15;
    if (bar != nullptr && fits(16) && bulk > 0) {
      if (detail::is_leader(group)) {
        // TMA must see the stores that the group has synchronised with.
        ptx::fence_global_for_tma();
        detail::start_bulk(dst, src, bulk, *bar, hint);
      }
      if (bulk == total) return false;
      dst += bulk;
      src += bulk;
      valid -= bulk;
      total -= bulk;
    }
  }
  if (fits(16)) {
    detail::copy_units<16, l1>(group, dst, src, valid, total);
  } else if (fits(8)) {
    detail::copy_units<8, l1>(group, dst, src, valid, total);
  } else if (fits(4)) {
    detail::copy_units<4, l1>(group, dst, src, valid, total);
  } else {
    detail::copy_units<detail::smaller(alignof(T), size_t{2}), l1>(group, dst, src, valid, total);
  }
  return true;
}

}  // namespace detail

/// Collective. Starts copying from global to shared memory, by the widest copies that the pointers
/// allow. Finish it with `wait_copies`. Until then leave both ends alone.
template <class... Options, class Group, class T>
WARPLINE_DEVICE void copy_async(const Group& group, T* to, const detail::same<T>* from,
                                const copy_count& count, WARPLINE_SITE) {
  detail::start_copy<Options...>(group, to, from, count, nullptr, {}, site);
}

/// The same, but the current phase of `bar` lasts until the data has landed, and sm_90 uses TMA,
/// which alone takes the hint. Every member of `group` is a participant of `bar`, and arrives
/// afterwards as usual.
template <class... Options, class Group, class T>
WARPLINE_DEVICE void copy_async(const Group& group, T* to, const detail::same<T>* from,
                                const copy_count& count, barrier& bar, const cache_hint& hint = {},
                                WARPLINE_SITE) {
  detail::mbarrier& core = detail::barrier_access::core(bar);
  // TMA must not overtake the ordinary accesses to `to` that the caller has synchronised with.
  if constexpr (detail::allows_tma<Options...>) ptx::fence_shared_for_tma();
  if (detail::start_copy<Options...>(group, to, from, count, &core, hint, site))
    core.track_copies();
}

/// Closes the calling thread's batch of copies, which may be empty.
WARPLINE_DEVICE void commit_copies() { ptx::cp_async_commit(); }

/// Collective. Waits until every member's copies have landed, and makes them visible to all.
/// With `Pending` above 0, the newest that many committed batches may stay in flight.
template <int Pending = 0, class Group>
WARPLINE_DEVICE void wait_copies(const Group& group, WARPLINE_SITE) {
  if constexpr (Pending == 0) commit_copies();
  ptx::cp_async_wait<Pending>();
  detail::sync_group(group, site);  // The wait covers only the caller's own copies.
}

WARPLINE_END
