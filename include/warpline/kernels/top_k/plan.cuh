// The choice of a tree and of the block that descends it, by a model of their time.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>

#include <warpline/kernels/top_k/descend.cuh>
#include <warpline/kernels/top_k/short_rows.cuh>

WARPLINE_BEGIN
namespace kernels::top_k {
namespace detail {

/// How rows of one shape are searched. It does not depend on their alignment.
struct plan {
  int threads = 0;  // For each row. It is 0 for short rows, and if there is no such plan.
  int room = 0;     // The most entries that are kept at a level.
  int top = 0;
  int run_bits[max_levels + 1] = {};
  int top_length = 0;
  bool fused = false;  // Whether the block that descends a tree also builds it.
};

/// The lowest tree whose top `threads` can hold, with runs of up to 2^`run_bits`.
template <class T>
plan plan_with(int columns, int k, int threads, int run_bits, bool fused) {
  constexpr int least_bits = detail::log2_of(chunk_size<T>);
  const int held = threads * max_chunks * chunk_size<T>;
  plan made{threads, (::std::min)({k + (k / 4) + 6, max_room, columns})};
  int length = columns + wl::vec<T>::size - 1;
  int covered = 0;
  while (length > held) {
    int bits = run_bits;
    // A top level with few entries for each of the k gives a poor threshold.
    while (bits > least_bits && length >> bits < (::std::min)(8 * k, held / 2)) --bits;
    covered += bits;
    if (made.top == max_levels || made.room << bits > held || columns >> covered < k) return {};
    made.run_bits[++made.top] = bits;
    length = ((length - 1) >> bits) + 1;
  }
  if (fused && (made.top == 0 || covered > detail::log2_of(tile_size<T>))) return {};
  made.top_length = length;
  made.fused = fused;
  return made;
}

/// The highest level that one pass over level `from` builds.
template <class T>
int reach_from(const plan& p, int from) {
  int to = from;
  for (int span = 1; to < p.top && span << p.run_bits[to + 1] <= tile_size<T>;)
    span <<= p.run_bits[++to];
  return to;
}

/// About how many microseconds a plan takes. The factors are fitted to an H100. Where two costs
/// overlap in part, they add as the sides of a right triangle.
template <class T>
float time_of(const plan& p, int64_t rows, int columns, int k, const wl::device_facts& gpu) {
  const auto each = [&](int total, int share) {
    return static_cast<float>(wl::ceil_div(total, share * p.threads));
  };
  const auto overlapped = [](float a, float b) { return ::std::sqrt((a * a) + (b * b)); };

  // What one thread does for its row.
  float chunks = each(p.top_length, chunk_size<T>);
  const bool bins_all = p.top_length > p.room && p.top_length < chunks_per_k * chunk_size<T> * k;
  const float binned = bins_all ? chunks : 0;
  for (int l = 1; l <= p.top; ++l)
    chunks += each((::std::min)(p.room, k + (k / 8)) << p.run_bits[l], chunk_size<T>);
  const float sorted = each(k, 1);
  const float tiles = p.fused ? each(columns, tile_size<T> / 32) : 0;

  const float latency = 2.2F + (0.22F * static_cast<float>(p.top)) + (0.29F * chunks) +
                        (0.06F * binned) + (0.72F * sorted) + (0.88F * tiles);
  const float issue = (0.022F * chunks) + (0.014F * binned) + (0.062F * sorted) + (0.032F * tiles);
  const size_t shared = shared_layout<key_of<T>>(p.room, p.threads).bytes + gpu.shared_reserved;
  const int resident =  // The registers hold 1,024 threads.
      (::std::max)((::std::min)(1024 / p.threads, static_cast<int>(gpu.shared_per_sm / shared)), 1);
  const int warps = p.threads / 32;
  const bool alone = p.fused || p.top == 0;
  const auto reread = static_cast<float>(alone ? columns : k << p.run_bits[1]);
  const float descent =
      overlapped(latency * static_cast<float>(wl::ceil_div(rows, gpu.sms * resident)),
                 issue * static_cast<float>(wl::ceil_div(rows, gpu.sms) * warps)) +
      (reread * sizeof(T) / 107e3F);

  const float per_column =
      static_cast<float>(rows) * sizeof(T) / (23.5e3F * static_cast<float>(gpu.sms));
  const float written = p.top == 0 ? 0 : 1.26F / static_cast<float>(1 << p.run_bits[1]);
  const float reading = per_column * static_cast<float>(columns) * (1 + written);
  if (alone) return overlapped(reading, descent);
  float launches = 0;
  for (int l = 0; l < p.top; l = detail::reach_from<T>(p, l)) launches += 2;
  return reading + launches + overlapped(descent, 1.7F * per_column * reread);
}

/// The fastest plan on the current GPU. A thread's last answer is kept, since a call mostly follows
/// `scratch_bytes` or a call of the same shape.
template <class T>
plan plan_for(int64_t rows, int columns, int k) {
  if (columns <= max_short_row) return {};
  const wl::device_facts& gpu = wl::facts();
  thread_local ::std::tuple<int64_t, int, int, const wl::device_facts*> last_asked;
  thread_local plan best;
  const auto asked = ::std::make_tuple(rows, columns, k, &gpu);
  if (asked == last_asked) return best;
  last_asked = asked;
  float least = (::std::numeric_limits<float>::max)();
  // Most sizes are a warp above a power of two, to hold such a row with its skew.
  for (const int threads : {32, 64, 96, 160, 288, 544, 1024}) {
    for (int bits = detail::log2_of(chunk_size<T>); bits <= max_run_bits; ++bits) {
      for (const bool fused : {false, true}) {
        const plan tried = detail::plan_with<T>(columns, k, threads, bits, fused);
        if (tried.threads == 0) continue;
        const float time = detail::time_of<T>(tried, rows, columns, k, gpu);
        if (time < least) best = tried;
        least = (::std::min)(least, time);
      }
    }
  }
  return best;
}

}  // namespace detail
}  // namespace kernels::top_k
WARPLINE_END
