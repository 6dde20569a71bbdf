// Tiles on their way out, so that writing one overlaps storing the last.
#pragma once

#include <warpline/memory/tile_store.cuh>

WARPLINE_BEGIN

/// `Stages` tiles in shared memory that one group fills and stores in turn. It needs no set-up.
template <int Stages, class Tile>
class store_ring {
  static_assert(Stages >= 1, "warpline: a pipeline has at least one stage");

 public:
  /// The whole group makes each call, and destroys it together. Its stores are then done,
  /// and visible to the group.
  template <class Group>
  class writer {
   public:
    writer(const writer&) = delete;
    writer& operator=(const writer&) = delete;
    WARPLINE_DEVICE ~writer() { warpline::wait_stores(group_, site_); }

    /// The next tile, once its last store has read it. It holds stale data.
    WARPLINE_DEVICE Tile& acquire(WARPLINE_SITE) {
      detail::expect(!acquired_, site,
                     "a store ring's tile was acquired before the last one was stored");
      acquired_ = true;
      warpline::wait_stores_read<Stages - 1>(group_, site);
      return ring_.tiles_[index_];
    }

    /// `store_async` or `add_async` of the acquired tile. An `add` lands after the earlier
    /// `store`s, and a `store` after the earlier `add`s.
    template <class... Options>
    WARPLINE_DEVICE void store(const sink<Tile, Options...>& out, const coord<Tile::rank>& at,
                               const cache_hint& hint = {}, WARPLINE_SITE) {
      follow(kind::store, site);
      warpline::store_async(group_, out, at, filled(site), hint, site);
    }
    template <class... Options>
    WARPLINE_DEVICE void add(const sink<Tile, Options...>& out, const coord<Tile::rank>& at,
                             const cache_hint& hint = {}, WARPLINE_SITE) {
      follow(kind::add, site);
      warpline::add_async(group_, out, at, filled(site), hint, site);
    }

   private:
    friend class store_ring;
    enum class kind : unsigned char { none, store, add };

    WARPLINE_DEVICE writer(store_ring& ring, const Group& group, detail::call_site site)
        : ring_(ring), group_(group), site_(site) {}

    /// TMA keeps no order between its operations.
    WARPLINE_DEVICE void follow(kind next, detail::call_site site) {
      if (last_ != kind::none && last_ != next) warpline::wait_stores(group_, site);
      last_ = next;
    }

    WARPLINE_DEVICE const Tile& filled(detail::call_site site) {
      detail::expect(acquired_, site, "a store ring's tile was stored without being acquired");
      acquired_ = false;
      const Tile& tile = ring_.tiles_[index_];
      index_ = index_ + 1 == Stages ? 0 : index_ + 1;
      return tile;
    }

    store_ring& ring_;
    Group group_;
    detail::call_site site_;
    unsigned index_ = 0;
    bool acquired_ = false;
    kind last_ = kind::none;
  };

  template <class Group>
  WARPLINE_DEVICE writer<Group> open(const Group& group, WARPLINE_SITE) {
    detail::expect_reachable(group, site);
    return writer<Group>(*this, group, site);
  }

 private:
  Tile tiles_[Stages];
};

WARPLINE_END
