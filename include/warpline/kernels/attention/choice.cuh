// The ways to run a forward pass, and the choice among them.
#pragma once

#include <map>

#include <warpline/kernels/attention/by_warps.cuh>
#include <warpline/kernels/attention/cost.cuh>
#include <warpline/kernels/attention/decode.cuh>
#include <warpline/kernels/attention/forward.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

template <class T, class Score>
struct method {
  double cycles = HUGE_VAL;
  void (*launch)(const call<T>&, const method&, void* scratch, const Score&) = nullptr;
  int rows = 0;  // In a tile of queries.
  order how = order::by_head;
  key_split split = {};  // Only the decoding kernel has several parts.
};

/// With more queries in a sequence than this, only pages need the decoding kernel.
inline constexpr int most_to_decode = 128;

/// The scratch that one part of every query takes.
inline size_t bytes_of_part(const problem& p) {
  return static_cast<size_t>(p.query_starts != nullptr ? 1 : p.batches) * p.heads * p.queries *
         (detail::padded(p.head_size) + 4) * sizeof(float);
}

/// The most parts that may pay: enough to fill any GPU, and where lengths are on the device, to cut
/// one long sequence short.
inline int most_parts(const problem& p) {
  if (detail::has_no_queries(p) || typical_sequence(p).queries > most_to_decode) return 1;
  const typical_sequence s(p);
  const double tiles =
      ::std::ceil(1.0 * s.queries * p.heads / p.kv_heads / 32) * p.batches * p.kv_heads;
  const double wanted = (::std::max)(::std::ceil(1024 / tiles),
                                     detail::has_lengths_on_device(p) ? s.keys / 4096.0 : 1);
  return static_cast<int>((::std::clamp)((::std::min)(wanted, s.keys / 64.0), 1.0, 128.0));
}

template <class P>
bool fits() {
  return wl::dynamic_shared_bytes<typename P::shared> <= wl::facts().shared_per_block;
}

/// How many blocks of the decoding kernel can be resident: `[i][j]` for 2^i warps in clusters of
/// 2^j.
using decode_capacities = ::std::array<::std::array<double, 4>, 4>;

/// Asking CUDA takes many times a launch, so each thread remembers the answers.
template <class P, class Score>
static const decode_capacities& capacities_of(cudaStream_t stream, int sms) {
  thread_local ::std::map<::std::pair<const wl::device_facts*, int>, decode_capacities> known;
  const ::std::pair key(&wl::facts(), sms);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  const auto kernel = decode_kernel<P, Score>;
  wl::require(wl::facts(kernel).arch >= 80, "attention needs a build for sm_80 or newer");
  decode_capacities resident{};
  for (size_t i = 0; i < resident.size(); ++i) {
    for (size_t j = 0; j < (i == 0 ? 1 : resident[i].size()); ++j) {
      resident[i][j] =
          static_cast<double>(wl::capacity(P::configure(stream, 1 << i).cluster(1U << j), kernel));
    }
  }
  return known.emplace(key, resident).first->second;
}

template <class P, class T, class Score, class Visit>
static void each_way_to_decode(const problem& p, size_t room, cudaStream_t stream, int sms,
                               Visit visit) {
  const decode_capacities& resident = detail::capacities_of<P, Score>(stream, sms);
  const typical_sequence s(p);
  const int most = detail::most_parts(p);
  const auto in_room =
      static_cast<int>((::std::min<size_t>)(room / detail::bytes_of_part(p), most));
  for (size_t i = 0; i < resident.size(); ++i) {
    const auto offer = [&](int parts, bool in_scratch, double blocks) {
      const key_split split{parts, 1 << i, in_scratch};
      if (blocks == 0) return;
      visit(
          method<T, Score>{detail::decode_cycles<P::rows, P::head_size>(p, s, split, sms, blocks,
                                                                        resident[i][0] / sms),
                           [](const call<T>& c, const method<T, Score>& m, void* memory,
                              const Score& score) { detail::decode<P>(c, m.split, memory, score); },
                           P::rows, order::by_head, split});
    };
    for (size_t j = 0; j < resident[i].size() && 1 << j <= most; ++j)
      offer(1 << j, false, resident[i][j]);
    for (const int parts : {2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128}) {
      if (parts <= in_room) offer(parts, true, resident[i][0]);
    }
  }
}

template <class P, bool ByTeams, class T, class Score, class Visit>
static void each_order(const problem& p, int sms, int blocks, pace speed, Visit visit) {
  if (!detail::fits<P>()) return;
  const bool rises = p.causal || p.window_after >= 0;  // Later tiles see more keys.
  for (const order how : {order::by_head, order::in_pairs, order::by_tile}) {
    const bool suits = how == order::by_head ? !rises || p.window_before >= 0 : rises;
    if (p.query_starts != nullptr ? how != order::by_tile : !suits) continue;
    visit(method<T, Score>{
        detail::prefill_cycles<P::queries, P::keys>(p, how, sms, blocks, speed),
        [](const call<T>& c, const method<T, Score>& m, void*, const Score& score) {
          if constexpr (ByTeams) {
            detail::forward_by_teams<P>(c, m.how, score);
          } else {
            detail::forward_by_warps<P>(c, m.how, score);
          }
        },
        P::queries, how});
  }
}

template <class T, int Size, class Score, class Visit>
static void each_way_to_prefill(const problem& p, int sms, Visit visit) {
  const auto by_teams = [&](auto of, pace speed) {
    using P = decltype(of);
    detail::each_order<P, true, T, Score>(p, sms, detail::blocks_per_sm<P>(), speed, visit);
  };
  const auto by_warps = [&](auto of, pace speed) {
    using P = decltype(of);
    const wl::device_facts& gpu = wl::facts();
    const size_t bytes = wl::dynamic_shared_bytes<typename P::shared> + gpu.shared_reserved;
    const bool paired = P::blocks > 1 && 2 * bytes <= gpu.shared_per_block + gpu.shared_reserved;
    if (!paired && P::blocks > 1)
      speed = {speed.launch, speed.step * speed.alone, speed.task * speed.alone, 1};
    detail::each_order<P, false, T, Score>(p, sms, paired ? 2 : 1, speed, visit);
  };
  const bool has_wgmma = wl::has_wgmma();
  if constexpr (Size == 64) {
    if (has_wgmma) {
      by_teams(plan<T, 64>{}, {14460, 2300, 3200, 1});
      by_teams(lean_plan<T, 64, 128>{}, {12630, 1810, 2390, 0.83});
      by_teams(lean_plan<T, 64, 80>{}, {12270, 1835, 2870, 0.6});
      by_teams(lean_plan<T, 64, 64>{}, {12500, 1530, 2570, 0.58});
    } else {
      by_warps(warps_plan<T, 64, 4, 32>{}, {10050, 5540, 7760, 0.73});
      by_warps(warps_plan<T, 64, 4, 16>{}, {8820, 3490, 5530, 0.79});
    }
  } else if constexpr (Size == 128) {
    if (has_wgmma) {
      by_teams(plan<T, 128>{}, {15430, 2410, 2280, 1});
      by_teams(lean_plan<T, 128, 80>{}, {12830, 1860, 2340, 0.72});
      by_teams(lean_plan<T, 128, 64>{}, {12710, 1550, 1920, 0.69});
    } else {
      by_warps(warps_plan<T, 128, 8, 32>{}, {7370, 5180, 12470, 1});
      by_warps(warps_plan<T, 128, 4, 32>{}, {10680, 4880, 10860, 0.67});
      by_warps(warps_plan<T, 128, 4, 16>{}, {8300, 3310, 7400, 0.73});
    }
  } else if (has_wgmma) {  // These two are estimates. They are only weighed against decoding.
    by_teams(lean_plan<T, 256, 64>{}, {15000, 2300, 5000, 1});
  } else {
    by_warps(warps_plan<T, 256, 4, 16>{}, {9000, 3300, 10000, 0.73});
  }
}

/// Calls `visit(method)` for each that can run `p`, which has queries, with `room` bytes of
/// scratch.
template <class T, int Size, class Score, class Visit>
static void each_method(const problem& p, size_t room, cudaStream_t stream, Visit visit) {
  using narrow = decode_plan<T, Size, 16>;
  using wide = decode_plan<T, Size, Size == 256 ? 16 : 32>;
  const int sms = wl::sms_of(stream);
  detail::capacities_of<narrow, Score>(stream, sms);  // Refuses a build without tensor cores.
  const int queries = typical_sequence(p).queries;
  const int64_t group = p.heads / p.kv_heads;
  const bool paged = p.pages.table != nullptr;
  wl::require(!paged || group * p.queries < (1 << 30), "there are ", group * p.queries,
              " queries for a head of paged keys; there must be under 2^30");
  if (paged || (queries <= most_to_decode && group * p.queries < (1 << 30))) {
    if (queries * group <= narrow::rows) {
      detail::each_way_to_decode<narrow, T, Score>(p, room, stream, sms, visit);
    } else {
      detail::each_way_to_decode<wide, T, Score>(p, room, stream, sms, visit);
    }
  }
  if (!paged) detail::each_way_to_prefill<T, Size, Score>(p, sms, visit);
}

template <int Size, class T, class Score>
static void forward_by_best(const call<T>& c, scratch room, const Score& score) {
  if (detail::has_no_queries(c.p)) return;
  method<T, Score> best;
  detail::each_method<T, Size, Score>(c.p, room.bytes, c.stream, [&](const method<T, Score>& m) {
    if (m.cycles < best.cycles) best = m;
  });
  wl::require(best.launch != nullptr, "no kernel for a head size of ", c.p.head_size, " fits the ",
              wl::facts().shared_per_block, " bytes of shared memory that a block has on ",
              wl::facts().name);
  best.launch(c, best, room.data, score);
}

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
