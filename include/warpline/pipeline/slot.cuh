// A stage while it is being filled.
#pragma once

#include <warpline/memory/detail/gather.cuh>
#include <warpline/memory/tile_load.cuh>

WARPLINE_BEGIN

/// Walks a source tile by tile along its last dimension, from `at`. A slot that loads from it moves
/// it on.
template <class Tile, class... Options>
class cursor {
 public:
  /// Starts at the tile whose first element is at `at`. It refers to `in`, and does not copy it.
  WARPLINE_DEVICE cursor(const source<Tile, Options...>& in,
                         const detail::same<coord<Tile::rank>>& at, WARPLINE_SITE)
      : place_(in, at, site) {}

 private:
  template <class, class, class...>
  friend class slot;
  detail::placed_tile<Tile, Options...> place_;
};

/// The stage that `Group` is filling. `Stage` is a tile, or a struct of tiles and small payloads,
/// whose members are named as `&Stage::member`. The whole group makes each load and copy.
/// `RingOptions` are those of the pipeline or the multi-stage loop.
template <class Group, class Stage, class... RingOptions>
class slot {
  static constexpr bool tma = detail::allows_tma<RingOptions...>;

 public:
  slot(const slot&) = delete;
  slot& operator=(const slot&) = delete;

  /// The stage, for ordinary stores. They must not overlap a load or copy.
  WARPLINE_DEVICE Stage& tile() {
    written_ = true;
    return stage_;
  }
  /// A member of the stage, such as a payload, for ordinary stores.
  WARPLINE_DEVICE Stage* operator->() { return &tile(); }

  /// Starts loading the tile whose first element is at `at`, into a stage that is one tile.
  template <class... Options>
  WARPLINE_DEVICE void load(const source<Stage, Options...>& in,
                            const coord<detail::rank_of<Stage>>& at,
                            const detail::load_options& options = {}, WARPLINE_SITE) {
    start(stage_, detail::placed_tile<Stage, Options...>(in, at, site), options, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, class... Options>
  WARPLINE_DEVICE void load(Tile Owner::* member, const source<Tile, Options...>& in,
                            const detail::same<coord<Tile::rank>>& at,
                            const detail::load_options& options = {}, WARPLINE_SITE) {
    start(stage_.*member, detail::placed_tile<Tile, Options...>(in, at, site), options, site);
  }

  /// Starts loading the cursor's tile, and moves the cursor on.
  template <class... Options>
  WARPLINE_DEVICE void load(cursor<Stage, Options...>& from,
                            const detail::load_options& options = {}, WARPLINE_SITE) {
    load_and_step(stage_, from, options, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, class... Options>
  WARPLINE_DEVICE void load(Tile Owner::* member, cursor<Tile, Options...>& from,
                            const detail::load_options& options = {}, WARPLINE_SITE) {
    load_and_step(stage_.*member, from, options, site);
  }

  /// `copy_async` to `to`, which lies within the stage.
  template <class T>
  WARPLINE_DEVICE void copy(T* to, const detail::same<T>* from, const copy_count& count,
                            const cache_hint& hint = {}, WARPLINE_SITE) {
    if (part_.index != 0) return;
    bool by_cp_async = true;
    if constexpr (tma) {
      by_cp_async = detail::start_copy(group_, to, from, count, full_, hint, site);
    } else {
      detail::start_copy<via_cp_async>(group_, to, from, count, full_, hint, site);
    }
    note_copies<detail::is_half<T>>(by_cp_async);  // The pointer may lie in an operand.
  }

  /// Fills row r of a rank-2 tile from `row_at(r)`, a 16-byte aligned pointer to a whole row in
  /// global memory, or null for zeros. Any member may be asked for any row.
  template <class RowAt>
  WARPLINE_DEVICE void gather(RowAt row_at, const cache_hint& hint = {}, WARPLINE_SITE) {
    gather_into(stage_, row_at, hint, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, class RowAt>
  WARPLINE_DEVICE void gather(Tile Owner::* member, RowAt row_at, const cache_hint& hint = {},
                              WARPLINE_SITE) {
    gather_into(stage_.*member, row_at, hint, site);
  }

 protected:
  template <int, class, class...>
  friend class multistage;

  WARPLINE_DEVICE slot(const Group& group, Stage& stage, detail::mbarrier* full)
      : group_(group), stage_(stage), full_(full) {}

  Group group_;
  Stage& stage_;
  detail::mbarrier* full_;  // Null where no copy uses TMA.
  detail::load_part part_;
  bool used_cp_async_ = false;
  bool written_ = false;
  bool copied_operand_ = false;  // cp.async is filling a tile that wgmma could read.

 private:
  template <bool Operand>
  WARPLINE_DEVICE void note_copies(bool by_cp_async) {
    used_cp_async_ |= by_cp_async;
    if constexpr (detail::has_wgmma && Operand) copied_operand_ |= by_cp_async;
  }

  template <class Tile, class... Options>
  WARPLINE_DEVICE void start(Tile& to, const detail::placed_tile<Tile, Options...>& from,
                             detail::load_options options, detail::call_site site) {
    constexpr int slices = detail::transfer<Tile, Options...>::slices;
    static_assert(slices == 1 || slices == detail::number_of<multicast, 1, RingOptions...>,
                  "warpline: a multicast source needs a pipeline with the same multicast<N>");
    static_assert(
        tma || !detail::allows_tma<Options...>,
        "warpline: a via_cp_async loop needs sources that are via_cp_async or through_l1");
    note_copies<detail::is_operand_tile<Tile>>(
        detail::start_load(group_, to, from, options, part_, full_, site));
  }

  template <class Tile, class... Options>
  WARPLINE_DEVICE void load_and_step(Tile& to, cursor<Tile, Options...>& from,
                                     detail::load_options options, detail::call_site site) {
    start(to, from.place_, options, site);
    if (part_.index + 1 == part_.count) from.place_.step();
  }

  template <class Tile, class RowAt>
  WARPLINE_DEVICE void gather_into(Tile& to, RowAt row_at, cache_hint hint,
                                   detail::call_site site) {
    if (part_.index == 0)
      note_copies<detail::is_operand_tile<Tile>>(
          detail::start_gather<tma>(group_, to, row_at, hint, full_, site));
  }
};

WARPLINE_END
