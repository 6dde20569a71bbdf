// A stage while it is being filled.
#pragma once

#include <warpline/memory/detail/gather.cuh>
#include <warpline/memory/detail/start_load.cuh>
#include <warpline/memory/tile_load.cuh>

WARPLINE_BEGIN
namespace detail {
struct slot_access;
}  // namespace detail

/// Walks a source tile by tile along its last dimension, from `at`. A slot that loads from it moves
/// it on.
template <class Tile, class... Options>
class cursor {
 public:
  /// Starts at the tile whose first element is at `at`. It refers to `in`, and does not copy it.
  WARPLINE_DEVICE cursor(const source<Tile, Options...>& in,
                         const detail::same<coord<Tile::rank>>& at, WARPLINE_SITE)
      : place_(in, at, site) {}

  /// Whether its source is `sliced` among several blocks. Each load tests that, unless it lies in a
  /// branch that has.
  WARPLINE_DEVICE bool is_multicast() const { return place_.slice().is_shared; }

 private:
  template <class, class, class...>
  friend class slot;

  /// Every part of a step loads the same tiles, so each goes back to where the first began.
  WARPLINE_DEVICE void enter(detail::load_part part) {
    if (part.index != part_) {
      if (part.index != 0) place_.step(-taken_);
      taken_ = 0;
    }
    part_ = part.index;
    // Nothing follows the last part, and a copy of the cursor must not go back in the next step.
    if (part.index + 1 != part.count) ++taken_;
  }

  detail::placed_tile<Tile, Options...> place_;
  unsigned part_ = ~0U;
  int taken_ = 0;  // Tiles, in that part.
};

/// The stage that `Group` is filling. `Stage` is a tile, or a struct of tiles and small payloads,
/// whose members are named as `&Stage::member`. Any tile in it, such as an element of an array, can
/// also be named as `slot->tiles[j]`. The whole group makes each load and copy.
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
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    start(all_of(stage_), detail::placed_tile<Stage, Options...>(in, at, site), options, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, class... Options>
  WARPLINE_DEVICE void load(Tile Owner::* member, const source<Tile, Options...>& in,
                            const detail::coord_of<Tile>& at,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    start(all_of(stage_.*member), detail::placed_tile<Tile, Options...>(in, at, site), options,
          site);
  }

  /// The same into `to`, which lies within the stage.
  template <class Tile, class... Options>
  WARPLINE_DEVICE void load(detail::same<Tile>& to, const source<Tile, Options...>& in,
                            const detail::coord_of<Tile>& at,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    start(all_of(own(to, site)), detail::placed_tile<Tile, Options...>(in, at, site), options,
          site);
  }

  /// Starts loading a tile of `in` into some `rows` of a stage that is one larger tile. Both tiles
  /// have the same element, swizzle and row length. Rows that no load fills keep stale data.
  template <int Count, class Part, class... Options>
  WARPLINE_DEVICE void load(const row_range<Count>& range, const source<Part, Options...>& in,
                            const detail::coord_of<Part>& at,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_rows(stage_, range, in, at, options, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, int Count, class Part, class... Options>
  WARPLINE_DEVICE void load(Tile Owner::* member, const row_range<Count>& range,
                            const source<Part, Options...>& in, const detail::coord_of<Part>& at,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_rows(stage_.*member, range, in, at, options, site);
  }

  /// The same into `to`, which lies within the stage.
  template <class T, int Swizzle, int Halo, int... Extents, int Count, class Part, class... Options>
  WARPLINE_DEVICE void load(basic_tile<T, Swizzle, Halo, Extents...>& to,
                            const row_range<Count>& range, const source<Part, Options...>& in,
                            const detail::coord_of<Part>& at,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_rows(own(to, site), range, in, at, options, site);
  }

  /// Starts loading the cursor's tile, and moves the cursor on.
  template <class... Options>
  WARPLINE_DEVICE void load(cursor<Stage, Options...>& from,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_and_step(stage_, from, options, site);
  }

  /// The same into one tile of a struct.
  template <class Tile, class Owner, class... Options>
  WARPLINE_DEVICE void load(Tile Owner::* member, cursor<Tile, Options...>& from,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_and_step(stage_.*member, from, options, site);
  }

  /// The same into `to`, which lies within the stage.
  template <class Tile, class... Options>
  WARPLINE_DEVICE void load(detail::same<Tile>& to, cursor<Tile, Options...>& from,
                            const detail::tile_options& options = {}, WARPLINE_SITE) {
    load_and_step(own(to, site), from, options, site);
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
    // The pointer may lie in an operand, unless the stage is too loosely aligned to hold one.
    note_copies<detail::is_wgmma_element<T> && (detail::is_half<T> || alignof(Stage) >= 256)>(
        by_cp_async);
  }

  /// Fills row r of a rank-2 tile from `row_at(r)`, a 16-byte aligned pointer to a whole row in
  /// global memory, or null for zeros. One member, which may be any, is asked for each row.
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

  /// The same into `to`, which lies within the stage.
  template <class T, int Swizzle, int Halo, int... Extents, class RowAt>
  WARPLINE_DEVICE void gather(basic_tile<T, Swizzle, Halo, Extents...>& to, RowAt row_at,
                              const cache_hint& hint = {}, WARPLINE_SITE) {
    gather_into(own(to, site), row_at, hint, site);
  }

 protected:
  template <int, class, class...>
  friend class multistage;
  friend struct detail::slot_access;

  WARPLINE_DEVICE slot(const Group& group, Stage& stage, detail::mbarrier* full)
      : group_(group), stage_(stage), full_(full) {}

  Group group_;
  Stage& stage_;
  detail::mbarrier* full_;  // Null where no copy uses TMA.
  detail::load_part part_;
  unsigned sharers_ = 1;  // Of a sliced pipeline, in a checked build.
  bool used_cp_async_ = false;
  bool written_ = false;
  bool copied_operand_ = false;  // cp.async is filling a tile that wgmma could read.

 private:
  template <bool Operand>
  WARPLINE_DEVICE void note_copies(bool by_cp_async) {
    used_cp_async_ |= by_cp_async;
    if constexpr (detail::has_wgmma && Operand) copied_operand_ |= by_cp_async;
  }

  template <class Tile>
  WARPLINE_DEVICE static detail::tile_rows<Tile> all_of(Tile& to) {
    return {to};
  }

  template <class Tile>
  WARPLINE_DEVICE Tile& own(Tile& to, detail::call_site site) const {
    const unsigned offset =
        ptx::shared_address(&to) - ptx::shared_address(__builtin_addressof(stage_));
    detail::expect(offset < sizeof(Stage), site,
                   "a slot was told to fill a tile outside its stage");
    return to;
  }

  template <class Tile, int Count, class Part, class... Options>
  WARPLINE_DEVICE void load_rows(Tile& to, row_range<Count> range,
                                 const source<Part, Options...>& in, coord<Part::rank> at,
                                 detail::tile_options options, detail::call_site site) {
    using whole = detail::layout_of<Tile>;
    using part = detail::layout_of<Part>;
    static_assert(
        Part::rank > 1 && part::rows == Count && Count <= whole::rows,
        "warpline: rows<N> needs a source of tiles with N rows, and a tile with N or more");
    static_assert(::cuda::std::is_same_v<typename Tile::value_type, typename Part::value_type> &&
                      whole::swizzle == part::swizzle && whole::row_bytes == part::row_bytes &&
                      whole::margin(0) == 0 && part::margin(0) == 0,
                  "warpline: a load into rows needs two tiles of the same element, swizzle and row "
                  "length, without halos");
    detail::expect(range.first >= 0 && range.first <= whole::rows - Count, site,
                   "{} rows from row {} do not lie in a tile of {}", Count, range.first,
                   whole::rows);
    if (range.valid <= 0) at[Part::rank - 1] = 0;  // TMA needs it aligned even so.
    detail::placed_tile<Part, Options...> from(in, at, site);
    from.keep_rows(range.valid);
    start(detail::tile_rows<Tile>{to, static_cast<unsigned>(range.first)}, from, options, site);
  }

  template <class Whole, class Tile, class... Options>
  WARPLINE_DEVICE void start(detail::tile_rows<Whole> to,
                             const detail::placed_tile<Tile, Options...>& from,
                             detail::tile_options options, detail::call_site site) {
    constexpr int slices = detail::transfer<Tile, Options...>::slices;
    static_assert(slices == 1 || slices == detail::number_of<multicast, 1, RingOptions...>,
                  "warpline: a multicast source needs a pipeline with the same multicast<N>");
    static_assert(
        !detail::is_one_of<sliced, Options...> || detail::is_one_of<sliced, RingOptions...>,
        "warpline: a sliced source needs a sliced pipeline");
    static_assert(
        tma || !detail::allows_tma<Options...>,
        "warpline: a via_cp_async loop needs sources that are via_cp_async or through_l1");
    if constexpr (detail::is_one_of<sliced, Options...>) {
      const unsigned allowed = ((1U << sharers_) - 1) << (cluster::block_rank() & ~(sharers_ - 1));
      detail::expect((from.slice().blocks & ~allowed) == 0, site,
                     "a slicing reaches past the {} blocks that share the pipeline", sharers_);
    }
    note_copies<detail::is_operand_tile<Tile>>(
        detail::start_load(group_, to, from, options, part_, full_, site));
  }

  template <class Tile, class... Options>
  WARPLINE_DEVICE void load_and_step(Tile& to, cursor<Tile, Options...>& from,
                                     detail::tile_options options, detail::call_site site) {
    if (part_.count > 1) from.enter(part_);
    start(all_of(to), from.place_, options, site);
    from.place_.step(1);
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
