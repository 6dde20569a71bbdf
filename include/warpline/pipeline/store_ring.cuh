// Tiles on their way out, so that writing one overlaps storing the last.
#pragma once

#include <warpline/memory/tile_store.cuh>

WARPLINE_BEGIN

/// `Stages` tiles in shared memory that one group fills and stores in turn. It needs no set-up.
template <int Stages, class Tile>
class store_ring {
  static_assert(Stages >= 1, "warpline: a pipeline has at least one stage");

 public:
  /// A group's handle on the ring. The whole group makes each call.
  template <class Group>
  class writer {
   public:
    writer(const writer&) = delete;
    writer& operator=(const writer&) = delete;
    /// Collective. A `wait_stores`: afterwards the stores are done, and visible to the group.
    WARPLINE_DEVICE ~writer() {
      if (!closed_) warpline::wait_stores(group_, site_);
    }

    /// The last call, in place of the destructor's wait, if nothing in this kernel touches the
    /// stored elements again. It is a `wait_stores_read`, which ends a short kernel sooner.
    WARPLINE_DEVICE void close(WARPLINE_SITE) {
      warpline::wait_stores_read(group_, site);
      closed_ = true;
    }

    /// Returns the next tile, once its previous store has finished reading it. It holds stale data.
    WARPLINE_DEVICE Tile& acquire(WARPLINE_SITE) {
      detail::expect(!acquired_, site,
                     "a store ring's tile was acquired before the last one was stored");
      acquired_ = true;
      warpline::wait_stores_read<Stages - 1>(group_, site);
      return ring_.tiles_[index_];
    }

    /// `store_async` of the acquired tile. It lands after every earlier `add`.
    template <class... Options>
    WARPLINE_DEVICE void store(const sink<Tile, Options...>& out, const coord<Tile::rank>& at,
                               const detail::tile_options& options = {}, WARPLINE_SITE) {
      order_after_earlier(kind::store, site);
      warpline::store_async(group_, out, at, filled(site), options, site);
    }
    /// `add_async` of the acquired tile. It lands after every earlier `store`.
    template <class... Options>
    WARPLINE_DEVICE void add(const sink<Tile, Options...>& out, const coord<Tile::rank>& at,
                             const detail::tile_options& options = {}, WARPLINE_SITE) {
      order_after_earlier(kind::add, site);
      warpline::add_async(group_, out, at, filled(site), options, site);
    }

   private:
    friend class store_ring;
    enum class kind : unsigned char { none, store, add };

    WARPLINE_DEVICE writer(store_ring& ring, const Group& group, detail::call_site site)
        : ring_(ring), group_(group), site_(site) {}

    /// TMA keeps no order between its operations, so a change of kind waits for the earlier ones.
    WARPLINE_DEVICE void order_after_earlier(kind next, detail::call_site site) {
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
    bool closed_ = false;
    kind last_ = kind::none;
  };

  /// Every member of `group` calls it, and keeps the result for as long as it stores.
  template <class Group>
  WARPLINE_DEVICE writer<Group> open(const Group& group, WARPLINE_SITE) {
    detail::expect_reachable(group, site);
    return writer<Group>(*this, group, site);
  }

 private:
  Tile tiles_[Stages];
};

WARPLINE_END
