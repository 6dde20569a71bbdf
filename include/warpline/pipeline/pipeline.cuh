// The producer/consumer ring. Each stage goes through this cycle:
//
//     empty --acquire--> being filled --commit--> full --next--> held --release--> empty
#pragma once

#include <warpline/pipeline/consumer.cuh>
#include <warpline/pipeline/detail/load_all.cuh>
#include <warpline/pipeline/options.cuh>
#include <warpline/pipeline/slot.cuh>

WARPLINE_BEGIN

/// A ring of `Stages` stages in shared memory that one role fills and another reads, in order.
/// `Stage` is a tile, or a trivially constructible struct of tiles and payloads.
template <int Stages, class Roles, class Stage, class... Options>
class pipeline {
  static constexpr int from = detail::number_of<filled_by, 0, Options...>;
  static constexpr int to = detail::number_of<read_by, 1, Options...>;
  static constexpr int blocks = detail::number_of<multicast, 1, Options...>;
  static constexpr bool is_sliced = detail::is_one_of<sliced, Options...>;
  static constexpr bool taking_turns = detail::is_one_of<in_turns, Options...>;
  static_assert(Stages >= 1, "warpline: a pipeline has at least one stage");
  static_assert((detail::is_one_of<Options, filled_by<from>, read_by<to>, multicast<blocks>, sliced,
                                   in_turns> &&
                 ...) &&
                    !(is_sliced && blocks > 1),
                "warpline: a pipeline's options are filled_by<I>, read_by<I>, multicast<N> or "
                "sliced, and in_turns");
  static_assert(from != to && from < Roles::count && to < Roles::count,
                "warpline: a pipeline connects two different roles");
  static_assert(::cuda::std::is_trivially_default_constructible_v<Stage>,
                "warpline: a type in shared memory must be trivially constructible");

  using filler = detail::role_of<Roles, from>;
  using reader = detail::role_of<Roles, to>;
  using order = turns<Roles, to>;
  static constexpr unsigned readers = reader::warps * (taking_turns ? 1 : reader::team_count);
  static_assert(filler::team_count == 1, "warpline: one team fills a pipeline");

 public:
  using producer_team = typename Roles::template team<from>;  ///< The team that fills it.
  using consumer_team = typename Roles::template team<to>;    ///< A team that reads it.

  /// A full stage, released when it is destroyed.
  using stage = detail::held_stage<Stage, is_sliced ? 0 : blocks>;

  /// The producer's handle on an empty stage, which it fills through the calls of `warpline::slot`.
  class [[nodiscard]] slot : public warpline::slot<producer_team, Stage, Options...> {
   public:
    /// Commits the stage, which is full once its copies have landed.
    WARPLINE_DEVICE ~slot() {
      if (this->copied_operand_) {
        ptx::cp_async_commit();
        const unsigned since = detail::trace_clock();
        ptx::cp_async_wait<0>();  // The fence covers only copies that have landed.
        detail::trace_barrier(detail::event::waited_to_commit, since, {});
      } else if (this->used_cp_async_) {
        this->full_->track_copies();
      }
      // The reader may be wgmma or a TMA store.
      if (this->written_ || this->copied_operand_) ptx::fence_shared_for_tma();
      this->full_->arrive_warp();
      detail::trace_mark(detail::event::stage_let_go, detail::shared_offset(this->full_));
      detail::shake();
    }

   private:
    friend class pipeline;
    WARPLINE_DEVICE slot(const producer_team& own, Stage& filling, detail::mbarrier& full,
                         [[maybe_unused]] const unsigned& sharers)
        : warpline::slot<producer_team, Stage, Options...>(own, filling, &full) {
      if constexpr (is_sliced && detail::checked) this->sharers_ = sharers;
    }
  };

  /// The filling role's handle. The whole team makes each call.
  class producer {
   public:
    producer(const producer&) = delete;
    producer& operator=(const producer&) = delete;

    /// The caller's team, which is the group for collectives inside the role.
    WARPLINE_DEVICE const producer_team& team() const { return team_; }

    /// Waits for the next stage to be empty.
    WARPLINE_DEVICE slot acquire(WARPLINE_SITE) {
      const detail::position at = at_;
      detail::mbarrier& empty = ring_.empty_[at.index];
      const auto since = detail::trace_now();
      // On the first pass this waits for the phase before the first, which passes at once.
      detail::poll<detail::mbarrier::await_pace>(
          [&] { return empty.await(at.parity ^ 1); },
          [&] {
            detail::fail(
                site, filler::name(),
                "pipeline wait timed out|stage {}, pass {}: {} of {} warps released the stage",
                at.index, at.count / Stages, empty.arrived(), empty.expected());
          });
      detail::trace_wait(detail::event::waited_for_empty, since, site,
                         detail::shared_offset(&empty));
      at_.template advance<Stages>();
      return ring_.slot_at(team_, at.index);
    }

    /// Acquires a stage that is one tile, loads it and commits it.
    template <class... SourceOptions>
    WARPLINE_DEVICE void load(const source<Stage, SourceOptions...>& in,
                              const coord<detail::rank_of<Stage>>& at,
                              const detail::tile_options& options = {}, WARPLINE_SITE) {
      cursor tile(in, at, site);
      acquire(site).load(tile, options, site);
    }

    /// `load` for each of `tiles_of_block(in)`. The loads see the stores that the team has
    /// synchronised with before the call.
    template <class... SourceOptions>
    WARPLINE_DEVICE void load_all(const source<Stage, SourceOptions...>& in,
                                  const cache_hint& hint = {}, WARPLINE_SITE) {
      detail::load_all(*this, in, hint, site);
    }

   private:
    friend struct detail::runner;
    WARPLINE_DEVICE producer(pipeline& ring, producer_team own) : ring_(ring), team_(own) {
      ptx::fence_shared_for_tma();  // TMA must not overtake earlier uses of these bytes.
      ring.trace_handle(detail::event::fills_ring);
    }

    /// Commits one more stage, marked as the end. In a cluster it then waits for the other stages
    /// too: no block may exit while a peer has yet to signal its barriers.
    WARPLINE_DEVICE bool finish() {
      for (; closed_ < stages_to_close(); ++closed_) {
        if (!detail::whole_warp_saw(ring_.empty_[at_.index].ended(at_.parity ^ 1))) return false;
        close_stage();
      }
      return true;
    }

    static constexpr bool finishes_alone = true;
    template <class Report>
    WARPLINE_DEVICE void finish_alone(Report report) {
      for (; closed_ < stages_to_close(); ++closed_) {
        detail::poll<detail::mbarrier::await_pace>(
            [&] { return ring_.empty_[at_.index].await(at_.parity ^ 1); }, report);
        close_stage();
      }
    }

    WARPLINE_DEVICE int stages_to_close() const {
      const bool has_peers =
          is_sliced ? ring_.sharers_ > 1 : blocks > 1 && cluster::num_blocks() > 1;
      return has_peers ? Stages : 1;
    }

    WARPLINE_DEVICE void close_stage() {
      if (closed_ == 0) {
        // Not a branch: nvcc may copy the caller's loop for each side, and a vote in two copies
        // hangs.
        ptx::store_shared_if(team_.thread_rank() == 0,
                             ptx::shared_address(&ring_.notes_[at_.index].bits), 1);
        ring_.full_[at_.index].arrive_warp();
      }
      at_.template advance<Stages>();
    }

    pipeline& ring_;
    producer_team team_;
    detail::position at_ = {};
    int closed_ = 0;
  };

  /// The reading role's handle.
  using consumer = detail::ring_consumer<pipeline>;

  /// `together(*this).run(first, second)`: every thread calls it, with a function for each role.
  template <class First, class Second>
  WARPLINE_DEVICE void run(First&& first, Second&& second, WARPLINE_SITE) {
    static_assert(!is_sliced, "warpline: tell a sliced pipeline's run how many blocks share it");
    detail::runner::run<Roles>(site, cluster::num_blocks() == 1,
                               ::cuda::std::tuple<pipeline&>(*this), first, second);
  }

  /// `run` of a `sliced` pipeline. Each `sharers` consecutive blocks of the cluster, a power of
  /// two, fill each other's stages, and must fill equally many.
  template <class First, class Second>
  WARPLINE_DEVICE void run(int sharers, First&& first, Second&& second, WARPLINE_SITE) {
    static_assert(is_sliced, "warpline: only a sliced pipeline is told how many blocks share it");
    if (detail::rank_in_block() == 0) sharers_ = sharers;
    __syncwarp();  // The rest of its warp reads that to set the ring up.
    detail::runner::run<Roles>(site, sharers == 1, ::cuda::std::tuple<pipeline&>(*this), first,
                               second);
  }

 private:
  friend struct detail::runner;
  template <class...>
  friend struct detail::channel_list;
  friend consumer;

  using roles_type = Roles;
  static constexpr int stage_count = Stages;
  static constexpr bool spans_cluster = blocks > 1 || is_sliced;
  template <int Index>
  using handle =
      ::cuda::std::conditional_t<Index == from, producer,
                                 ::cuda::std::conditional_t<Index == to, consumer, void>>;

  WARPLINE_DEVICE slot slot_at(const producer_team& own, unsigned index) {
    return slot(own, stages_[index], full_[index], sharers_);
  }

  WARPLINE_DEVICE void trace_handle(detail::event kind) const {
    static_assert(sizeof(detail::mbarrier) == detail::barrier_stride);
    detail::trace_ring(kind, detail::shared_offset(full_), Stages);
  }

  WARPLINE_DEVICE void init(detail::call_site site) {
    const unsigned sharers = is_sliced ? sharers_ : (spans_cluster ? cluster::num_blocks() : 1);
    // Slices of tiles would be missing, so any build stops here.
    if constexpr (is_sliced) {
      if (sharers == 0 || ((sharers | cluster::num_blocks()) & (sharers - 1)) != 0) {
        detail::fail(
            site, "",
            "{} blocks share a pipeline; it must be a power of two that divides the cluster's {}",
            sharers, cluster::num_blocks());
      }
    } else if (sharers != 1 && sharers != blocks) {
      detail::fail(site, "", "a multicast<{}> pipeline was launched in clusters of {} blocks",
                   blocks, sharers);
    }
    detail::expect(ptx::is_shared(this), site, "a pipeline must be in shared memory");
    // Lanes that set up different barriers would take turns, at 50 cycles each.
    if (ptx::elect()) {
#pragma unroll 32
      for (int i = 0; i < Stages; ++i) {
        full_[i].init_warps(filler::warps);
        if constexpr (spans_cluster) {
          empty_[i].init(readers * sharers);
        } else {
          empty_[i].init_warps(readers);
        }
      }
    }
#pragma unroll 1
    for (unsigned i = ptx::lane(); i < Stages; i += detail::warp_size) notes_[i].bits = 0;
    if constexpr (taking_turns) order_.init(site);
  }

  WARPLINE_DEVICE void destroy() {
#pragma unroll 1
    for (unsigned i = ptx::lane(); i < Stages; i += detail::warp_size) {
      full_[i].destroy();
      empty_[i].destroy();
    }
    if constexpr (taking_turns) order_.destroy();
  }

  Stage stages_[Stages];
  detail::mbarrier full_[Stages];
  detail::mbarrier empty_[Stages];  // A trace counts on these following the full ones.
  detail::stage_note notes_[Stages];
  order order_;
  unsigned sharers_;  // If it is sliced.
};

namespace detail {

template <int Stages, class Roles, class Stage, class... Options>
inline constexpr bool is_sliced_ring<pipeline<Stages, Roles, Stage, Options...>> =
    is_one_of<sliced, Options...>;

template <int Stages, class Roles, class Stage, class... Options>
inline constexpr launch_needs needs_of<pipeline<Stages, Roles, Stage, Options...>> =
    detail::with_stages(needs_of<Roles>, Stages, sizeof(Stage),
                        number_of<multicast, 0, Options...>);

}  // namespace detail
WARPLINE_END
