// The step of a radix sort or partition: where each item goes when a sequence is ordered by a
// digit.
#pragma once

#include <warpline/collective/scan.cuh>

WARPLINE_BEGIN
namespace detail {

/// The lanes whose digit differs from the caller's. It may name lanes that the warp lacks.
template <int Bits>
WARPLINE_DEVICE unsigned lanes_that_differ(unsigned digit) {
  unsigned differ = Bits % 2 == 1 ? ptx::lanes_against(digit, 1) : 0;
#pragma unroll
  for (int bit = Bits % 2; bit < Bits; bit += 2) {
    const unsigned first = ptx::lanes_against(digit, 1U << bit);
    differ = ptx::or_of_three(differ, first, ptx::lanes_against(digit, 2U << bit));
  }
  return differ;
}

/// For groups of whole warps. Each warp counts its digits in 16-bit counters of its own, one item
/// of all lanes at a time. A scan over all counters, digit by digit, turns them into first ranks.
template <int Bits, class Group, int N, class Start, class Scratch>
WARPLINE_DEVICE auto rank_in_warps(const Group& group,
                                   const items<unsigned, N, warp_striped>& digits, Start* starts,
                                   Scratch& given, call_site site) {
  constexpr unsigned pairs = 1U << (Bits - 1);  // Of counters, in one word.
  constexpr unsigned needed = detail::round_up(pairs * 4, 16 * warp_size) / warp_size;
  // As much as a move of 32-bit keys would take, so that both use one pool.
  const auto stage = detail::staging_for<bytes_to_move<int, N>, needed>(group, given, site);
  const unsigned rank = group.thread_rank();
  const unsigned threads = group.num_threads();
  const unsigned lanes = group_traits<Group>::threads > 0 ? all_lanes : __ballot_sync(all_lanes, 1);
  auto* const counters = stage.template of_warp<unsigned short>(rank / warp_size);

  __syncwarp();  // Some lanes may still be using the warp's bytes in a smaller group.
  for (unsigned i = ptx::lane(); i < (pairs + 3) / 4; i += __popc(lanes))
    reinterpret_cast<uint4*>(counters)[i] = {};
  auto ranks = digits.map([&](unsigned digit) {
    const unsigned peers = lanes & ~detail::lanes_that_differ<Bits>(digit);
    __syncwarp();  // The counter is written.
    const int own = counters[digit] + __popc(peers & ptx::lanes_below());
    __syncwarp();  // All peers have read it.
    if ((peers & ptx::lanes_above()) == 0) counters[digit] = static_cast<unsigned short>(own + 1);
    return own;
  });
  detail::sync_group(group, site);  // All warps have counted.

  const unsigned warps = (threads + warp_size - 1) / warp_size;
  unsigned carry = 0;
  for (unsigned base = 0; base < pairs; base += threads) {
    const unsigned pair = base + rank;
    unsigned both = 0;
    if (pair < pairs) {
      for (unsigned w = 0; w < warps; ++w) both += stage.template of_warp<unsigned>(w)[pair];
    }
    const auto s = exclusive_scan_fn<true>{}(group, (both & 0xffff) + (both >> 16), carry, plus{},
                                             no_scratch{}, site);
    carry += s.total;
    if (pair < pairs) {
      const unsigned second = s.value + (both & 0xffff);
      if (starts != nullptr) {
        starts[2 * pair] = static_cast<Start>(s.value);
        starts[(2 * pair) + 1] = static_cast<Start>(second);
      }
      unsigned firsts = s.value | (second << 16);
      for (unsigned w = 0; w < warps; ++w) {
        unsigned& word = stage.template of_warp<unsigned>(w)[pair];
        const unsigned counted = word;
        word = firsts;
        firsts += counted;
      }
    }
  }
  detail::sync_group(group, site);  // The counters hold first ranks.
#pragma unroll
  for (int i = 0; i < N; ++i) ranks[i] += counters[digits[i]];
  __syncwarp();  // They are read before a smaller group of this warp overwrites them.
  return ranks;
}

/// For a part of a warp, which has too few bytes for counters. Every item is compared with every
/// other.
template <int Bits, class Group, int N, class Arrangement, class Start>
WARPLINE_DEVICE auto rank_in_lanes(const Group& group,
                                   const items<unsigned, N, Arrangement>& digits, Start* starts,
                                   call_site site) {
  const auto lanes = detail::lanes_of(group);
  const auto keys = detail::items_of<N, Arrangement>(
      digits.limit, [&](int i) { return (digits[i] << 16) | digits.position(group, i); });
  const auto count_below = [&](const auto& bounds) {
    auto below = bounds.map([](unsigned) { return 0; });
#pragma unroll 1
    for (unsigned left = lanes.mask(); left != 0; left &= left - 1) {
#pragma unroll
      for (int j = 0; j < N; ++j) {
        const unsigned key = detail::from_lane(lanes, keys[j], __ffs(static_cast<int>(left)) - 1);
#pragma unroll
        for (int i = 0; i < bounds.size; ++i) below[i] += key < bounds[i] ? 1 : 0;
      }
    }
    return below;
  };
  if (starts != nullptr) {
#pragma unroll 1
    for (unsigned base = 0; base < 1U << Bits; base += lanes.size()) {
      const unsigned digit = base + lanes.rank();
      const int first = count_below(items<unsigned, 1>{{digit << 16}})[0];
      if (digit < 1U << Bits) starts[digit] = static_cast<Start>(first);
    }
    detail::sync_group(group, site);  // All members see the starts.
  }
  return count_below(keys);
}

}  // namespace detail

/// Collective, up to a block. Returns the position that each item would have if the sequence were
/// sorted stably by the low `Bits` bits of `digits`. Unless `starts` is null, it writes the first
/// position of each of the 2^`Bits` digits there, and all members then see them. The optional last
/// argument is an `items_scratch`. `warp_striped` items are the fastest.
template <int Bits, class Group, class T, int N, class Arrangement, class Starts = int*,
          class Scratch = detail::no_scratch>
[[nodiscard]] WARPLINE_DEVICE items<int, N, Arrangement> rank_by_digit(
    const Group& group, const items<T, N, Arrangement>& digits, Starts starts = nullptr,
    Scratch&& given = {}, WARPLINE_SITE) {
  static_assert(detail::within_block<Group>, "warpline: rank_by_digit reaches a block at most");
  static_assert(Bits >= 1 && Bits <= 12, "warpline: a digit has 1 to 12 bits");
  static_assert(::cuda::std::is_integral_v<T>,
                "warpline: a digit is an integer; take that of a float from its radix_key");
  constexpr int fixed = detail::group_traits<Group>::threads;
  static_assert(N * (fixed > 0 ? fixed : 1024) < 65536,
                "warpline: rank_by_digit takes fewer than 65,536 items, and counts a group of "
                "unknown size as 1,024 threads");
  using pointer = ::cuda::std::conditional_t<::cuda::std::is_null_pointer_v<Starts>, int*, Starts>;
  detail::expect_reachable(group, site);
  detail::shake();
  constexpr unsigned last = (1U << Bits) - 1;
  // Positions past the end take the last digit. Being last already, they change no rank and no
  // start.
  const auto own = detail::padded(
      group, digits.map([](T digit) { return static_cast<unsigned>(digit) & last; }), +last);
  if constexpr (detail::has_own_warps<Group>) {
    const auto ranks = detail::rank_in_warps<Bits>(
        group, detail::rearranged<warp_striped>(group, own, given, site), pointer{starts}, given,
        site);
    return detail::rearranged<Arrangement>(group, ranks, given, site);
  } else {
    return detail::rank_in_lanes<Bits>(group, own, pointer{starts}, site);
  }
}

WARPLINE_END
