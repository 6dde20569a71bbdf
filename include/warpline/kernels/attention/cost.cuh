// How long each way to run a forward pass takes, in cycles. The figures were fitted on an H100,
// with L2 cold, to about 250 seeded shapes and the sweeps. Those for mma.sync are an H100's too.
#pragma once

#include <algorithm>

#include <warpline/kernels/attention/decode_tile.cuh>
#include <warpline/kernels/attention/schedule.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// A sequence that stands for all. Lengths on the device are taken to be alike, and as long as the
/// tensors allow.
struct typical_sequence {
  int queries, keys;
  band seen;

  explicit typical_sequence(const problem& p)
      : queries(p.query_starts != nullptr ? wl::ceil_div(p.queries, p.batches) : p.queries),
        keys(p.key_starts != nullptr ? wl::ceil_div(p.keys, p.batches) : p.keys),
        seen(band::of(p, queries, keys)) {}
};

/// What memory delivers in a cycle, for each SM.
inline constexpr double memory_bytes = 14;

/// The larger of two limits, and somewhat more where they are close.
inline double both(double a, double b) {
  return ::std::sqrt(::std::sqrt((a * a * a * a) + (b * b * b * b)));
}

/// The cycles of a plan for many queries, with the SM full of its blocks.
struct pace {
  double launch;  // Once, with the first loads and the last stores.
  double step;    // For a tile of keys.
  double task;    // For the rest of a tile of queries.
  double alone;   // The share of those two that a block takes with the SM to itself.
};

/// Of the block that has the most to do, when `blocks` take the tiles of `heads` by `by_tile`.
template <class CyclesOf>
double longest_by_tile(int tiles, double heads, double blocks, CyclesOf cycles_of) {
  const double jobs = heads * tiles;
  const auto rounds = static_cast<int>(::std::ceil(jobs / blocks));
  const double in_last_round = jobs - ((rounds - 1) * blocks);
  double longest = 0;
  for (const double block : {0.0, in_last_round - 1, blocks - in_last_round, blocks - 1}) {
    double sum = 0;
    for (int round = 0; round < rounds; ++round) {
      const double job = (round * blocks) + (round % 2 == 0 ? block : blocks - 1 - block);
      if (job < jobs) sum += cycles_of(tiles - 1 - static_cast<int>(job / heads));
    }
    longest = (::std::max)(longest, sum);
  }
  return longest;
}

template <int Queries, int Keys>
double prefill_cycles(const problem& p, order how, int sms, int blocks_per_sm, pace speed) {
  const typical_sequence s(p);
  const int tiles = wl::ceil_div(s.queries, Queries);
  const auto cycles_of = [&](int tile) {
    const int row = tile * Queries;
    const tile_span span =
        s.seen.tiles<Keys>(row, row + (::std::min)(Queries, s.queries - row) - 1);
    return speed.task + (speed.step * (1 + (1.0 * (span.last - span.first) / Keys)));
  };
  const double first = cycles_of(0);
  const double last = cycles_of(tiles - 1);
  const double mean = (first + cycles_of(tiles / 2) + cycles_of((tiles - 1) / 2) + last) / 4;
  const double heads = 1.0 * p.batches * p.heads;
  const double total = heads * tiles * mean;
  const double jobs = heads * (how == order::in_pairs ? (tiles + 1) / 2 : tiles);
  const double blocks = 1.0 * sms * blocks_per_sm;
  const double rounds = ::std::ceil(jobs / blocks);
  double longest = rounds * total / jobs;
  if (how == order::in_pairs) {
    if (tiles > 1 && tiles % 2 == 1) longest += mean / 2;  // A middle tile has no partner.
  } else if (how == order::by_head) {
    longest += ::std::abs(last - first) / 2 * ::std::sqrt(rounds);
  } else {
    longest = rounds > 12 ? (total / blocks) + ((first + last) / 4)
                          : detail::longest_by_tile(tiles, heads, blocks, cycles_of);
  }
  if (blocks_per_sm > 1) {
    const double crowd = (::std::clamp)(total / longest / sms, 1.0, 1.0 * blocks_per_sm);
    longest *= speed.alone + ((1 - speed.alone) * (crowd - 1) / (blocks_per_sm - 1));
  }

  // Unless they stay in L2, `by_tile` reads keys from memory again in each round.
  double of_keys = 4.0 * p.batches * p.kv_heads * s.keys * p.head_size;
  if (how == order::by_tile && 2 * of_keys > static_cast<double>(wl::facts().l2))
    of_keys *= 1 + (0.5 * (tiles - 1) * (::std::min)(heads / blocks, 1.0));
  const double bytes = of_keys + (4 * heads * s.queries * p.head_size);
  return speed.launch + detail::both(longest, bytes / (memory_bytes * sms));
}

/// Blocks run in waves of `resident`, of which an SM holds up to `per_sm`.
template <int Rows, int HeadSize>
double decode_cycles(const problem& p, const typical_sequence& s, key_split split, int sms,
                     double resident, double per_sm) {
  const double all_rows = 1.0 * s.queries * p.heads / p.kv_heads;
  const double row_tiles = ::std::ceil(all_rows / Rows);
  const double blocks = row_tiles * p.batches * p.kv_heads * split.parts;
  const double warps = split.warps;
  const double keys = (::std::max)(s.seen.end(s.queries - 1) - s.seen.begin(s.queries - 1), 1);
  const double steps = ::std::ceil(keys / (key_pieces::size * split.parts * warps));
  constexpr double size = HeadSize / 128.0;
  // For a piece: the chain of one warp's instructions, and the time of the SM that they take.
  constexpr double latency = (Rows == 16 ? 1040 : 1270) * (0.5 + (size / 2));
  constexpr double busy = (Rows == 16 ? 160 : 290) * size;
  const double ending =
      650 * ::std::ceil((::std::min)(all_rows, 1.0 * Rows) * size / warps) * (1 + (warps / 2));
  const auto wave = [&](double count) {
    if (count == 0) return 0.0;
    const double sharing = busy * warps * ::std::ceil(count / resident * per_sm);
    // Memory feeds the first tile of rows, and L2 the others.
    return detail::both(
        ending + (steps * ::std::sqrt((latency * latency) + (sharing * sharing))),
        count * warps * steps * 8192 * size / (sms * (row_tiles > 1 ? 40 : memory_bytes)));
  };
  const double whole_waves = ::std::floor(blocks / resident);
  double cycles = 12140 + ((230 + (70 * warps)) * blocks / sms) + (whole_waves * wave(resident)) +
                  wave(blocks - (whole_waves * resident));
  if (split.parts > 1) cycles += split.in_scratch ? 5360 + (126.0 * split.parts) : 1060;
  // Where lengths differ, the longest sequence may be left to run by itself.
  if (p.batches > 1 && detail::has_lengths_on_device(p)) cycles += 0.05 * steps * latency;
  return cycles;
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
