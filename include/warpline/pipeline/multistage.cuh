// The multi-stage loop, in which every thread both copies and computes.
//
// With three stages, the copies run two items ahead:
//
//     filling   0  1  2  3  4
//     using           0  1  2  3  4
//                   time -->
#pragma once

#include <warpline/core/detail/needs.cuh>
#include <warpline/group/detail/trace.cuh>
#include <warpline/pipeline/detail/position.cuh>
#include <warpline/pipeline/schedule.cuh>
#include <warpline/pipeline/slot.cuh>

WARPLINE_BEGIN

/// Asks `multistage::run` to cut each step into `Count` parts, so that the copies for a later stage
/// go out between the parts of this stage's use.
template <int Count>
struct in_parts {};

namespace detail {

/// Only TMA needs the barriers. A loop without TMA leaves them out, because the alignment of
/// swizzled tiles would pad them to a whole KB.
template <int Stages, class Stage, bool Tma>
struct loop_memory {
  Stage stages[Stages];
  mbarrier barriers[Stages];
  WARPLINE_DEVICE mbarrier* full(unsigned i) { return &barriers[i]; }
};

template <int Stages, class Stage>
struct loop_memory<Stages, Stage, false> {
  Stage stages[Stages];
  WARPLINE_DEVICE mbarrier* full(unsigned) { return nullptr; }
};

}  // namespace detail

/// `Stages` stages in shared memory, filled `Stages - 1` items ahead of their use. `Stage` is as
/// for `pipeline`. `run` sets everything up and leaves the bytes free.
///
/// With the option `via_cp_async` no copy uses TMA, which on sm_90 saves a barrier and a fence for
/// each item. A warpgroup's products then need `sync_for_mma` first.
template <int Stages, class Stage, class... Options>
class multistage {
  static_assert((::cuda::std::is_same_v<Options, via_cp_async> && ...),
                "warpline: a multi-stage loop's only option is via_cp_async");
  static_assert(Stages >= 1, "warpline: a pipeline has at least one stage");
  static_assert(::cuda::std::is_trivially_default_constructible_v<Stage>,
                "warpline: a type in shared memory must be trivially constructible");

 public:
  /// Collective. For each item i below `count`, in order, calls `fill(slot, i)` and later
  /// `use(stage, i)`, with a `slot<Group, Stage, Options...>&` and a `Stage&`.
  template <class Group, class Index, class Fill, class Use>
  WARPLINE_DEVICE void run(const Group& group, Index count, Fill fill, Use use, WARPLINE_SITE) {
    run(
        group, count, in_parts<1>{}, [&](auto& s, Index i) { fill(s, i); },
        [&](Stage& s, Index i, int) { use(s, i); }, site);
  }

  /// Collective. The same, with each step unrolled into `Parts` parts. Each part calls `use(stage,
  /// i, part)`, and then `fill` for a later item, whose loads issue that part of their copies. So
  /// `fill` runs several times for one item, and should do nothing but load.
  template <class Group, class Index, int Parts, class Fill, class Use>
  WARPLINE_DEVICE void run(const Group& group, Index count, in_parts<Parts>, Fill fill, Use use,
                           WARPLINE_SITE) {
    static_assert(detail::within_block<Group>,
                  "warpline: a pipeline's group lies within one block");
    static_assert((detail::is_integer<Index> || detail::is_int128<Index>) && Parts >= 1,
                  "warpline: count items with an integer, in one part or more");
    detail::expect_reachable(group, site);
    if constexpr (detail::tracing) detail::trace_loop(group.thread_rank() == 0, site);
    constexpr int ahead = Stages - 1;
    each_barrier(group, site, [](detail::mbarrier& full) { full.init(1); });

    detail::position write = {};
    detail::position read = {};
    // Fills item i if there is one, calling `between(part)` for each part.
    const auto produce = [&](auto parts, Index i, bool exists, auto between) {
      if constexpr (detail::shaken) {
        detail::poison(memory_.stages[write.index], group.thread_rank(), group.num_threads());
        fence_and_sync(group, site);  // The copies must not land first.
      }
      slot<Group, Stage, Options...> filling(group, memory_.stages[write.index],
                                             memory_.full(write.index));
#pragma unroll
      for (unsigned part = 0; part < parts.value; ++part) {
        filling.part_ = {part, parts.value};
        if (parts.value > 1) between(static_cast<int>(part));
        if (exists) fill(filling, i);
        if (part + 1 == parts.value) commit(group, filling, exists);
        if (parts.value == 1) between(0);
      }
      write.advance<Stages>();
    };
    const ::cuda::std::integral_constant<unsigned, 1> whole;
    const ::cuda::std::integral_constant<unsigned, Parts> all_parts;

#pragma unroll 1
    for (int i = 0; i < ahead; ++i)
      produce(whole, static_cast<Index>(i), static_cast<Index>(i) < count, [](int) {});
    const auto step = [&](Index i, bool refill) {
      if constexpr (ahead == 0) produce(whole, i, true, [](int) {});
      const unsigned since = detail::trace_clock();
      wait_for(read, site);
      detail::trace_barrier(detail::event::waited_for_loop_stage, since, site, read.index);
      const unsigned landed = detail::trace_clock();
      fence_and_sync(group, site);
      detail::trace_barrier(detail::event::waited_for_group, landed, site);
      const auto use_part = [&](int part) { use(memory_.stages[read.index], i, part); };
      if constexpr (ahead == 0) {
#pragma unroll
        for (int part = 0; part < Parts; ++part) use_part(part);
        fence_and_sync(group, site);
      } else {
        // Unsigned, because near the limit of `Index` the item that does not exist would overflow.
        const auto later =
            static_cast<Index>(static_cast<::cuda::std::make_unsigned_t<Index>>(i) + ahead);
        produce(all_parts, later, refill, use_part);
      }
      detail::trace_mark(detail::event::loop_stage_let_go, read.index);
      read.advance<Stages>();
    };
    Index i = 0;
    // The steps that also refill a stage get their own loop, so that no branch lies between their
    // parts.
    if constexpr (Parts > 1 && ahead > 0) {
      for (; count - i > ahead; ++i) step(i, true);
    }
    for (; i < count; ++i) step(i, Parts == 1 && count - i > ahead);
    detail::sync_group(group, site);  // Nobody may still be waiting or reading.
    each_barrier(group, site, [](detail::mbarrier& full) { full.destroy(); });
    detail::trace_end();
  }

  /// Collective. Streams this block's tiles of `in`, as `tiles_of_block` deals them, through
  /// `use(tile, at)`.
  template <class Group, class... SourceOptions, class Use>
  WARPLINE_DEVICE void run(const Group& group, const source<Stage, SourceOptions...>& in, Use use,
                           WARPLINE_SITE) {
    const auto tiles = warpline::tiles_of_block(in);
    auto to_load = tiles.begin();
    auto to_use = tiles.begin();
    run(
        group, tiles.size(),
        [&](auto& filling, int64_t) {
          filling.load(in, *to_load, {}, site);
          ++to_load;
        },
        [&](Stage& stage, int64_t) {
          use(stage, *to_use);
          ++to_use;
        },
        site);
  }

 private:
  // TMA copies complete a barrier. cp.async copies are waited for by counting batches.
  static constexpr bool has_barriers = WARPLINE_ARCH >= 900 && detail::allows_tma<Options...>;

  template <class Group, class Change>
  WARPLINE_DEVICE void each_barrier(const Group& group, detail::call_site site, Change change) {
    if (has_barriers && group.thread_rank() == 0) {
      for (int i = 0; i < Stages; ++i) change(*memory_.full(i));
    }
    fence_and_sync(group, site);
  }

  /// Shows each member what the others copied, and ends their use of the stage to be refilled.
  template <class Group>
  WARPLINE_DEVICE static void fence_and_sync(const Group& group, detail::call_site site) {
    // TMA must not overtake this thread's ordinary accesses.
    if constexpr (has_barriers) ptx::fence_shared_for_tma();
    detail::sync_group(group, site);
  }

  template <class Group>
  WARPLINE_DEVICE static void commit(const Group& group, slot<Group, Stage, Options...>& filled,
                                     bool exists) {
    ptx::cp_async_commit();  // Past the last item too, or the wait would count the wrong batches.
    if (has_barriers && exists && detail::is_leader(group)) filled.full_->arrive();
  }

  WARPLINE_DEVICE void wait_for(detail::position at, [[maybe_unused]] detail::call_site site) {
    ptx::cp_async_wait<detail::larger(Stages - 2, 0)>();
    if constexpr (has_barriers) {
      detail::poll<detail::mbarrier::await_pace>(
          [&] { return memory_.full(at.index)->await(at.parity); },
          [&] {
            detail::fail(site, "",
                         "pipeline wait timed out|stage {}, pass {}: its copies have not landed",
                         at.index, at.count / Stages);
          });
    }
  }

  detail::loop_memory<Stages, Stage, detail::allows_tma<Options...>> memory_;
};

namespace detail {

template <int Stages, class Stage, class... Options>
inline constexpr launch_needs needs_of<multistage<Stages, Stage, Options...>> =
    detail::with_stages({}, Stages, sizeof(Stage), 0);

}  // namespace detail
WARPLINE_END
