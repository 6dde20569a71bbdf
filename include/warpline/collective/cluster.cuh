// The scratch that carries collectives across the blocks of a cluster.
#pragma once

#include <warpline/collective/detail/dispatch.cuh>
#include <warpline/memory/peer.cuh>

WARPLINE_BEGIN

/// Shared memory for reductions, scans and broadcasts of `T` over a cluster. Blocks send each other
/// their partial results with stores that complete a barrier, so a call costs no cluster barrier.
template <class T>
class cluster_scratch {
 public:
  /// The last argument of a cluster collective. Every thread of the block destroys it together.
  class handle {
   public:
    handle(const handle&) = delete;
    handle& operator=(const handle&) = delete;

    /// Synchronises the block, and frees the scratch for other uses or another `open`.
    WARPLINE_DEVICE ~handle() {
      // The peers need no wait, since a call returns only once all that was sent here has arrived.
      // A checked build does wait: a peer that makes one call too many must find this block still
      // running, so that it can time out and report.
      if constexpr (detail::checked) wait_for_peers_to_close();
      detail::sync_block();  // Nobody may still be waiting.
      if (detail::rank_in_block() == 0) {
        for (detail::mbarrier& landed : owner_.landed_) landed.destroy();
        if constexpr (detail::checked) owner_.open_mark_ = 0;
      }
      detail::sync_block();  // Nobody may reuse the bytes before that.
    }

   private:
    friend class cluster_scratch;
    friend struct detail::across_blocks;
    static constexpr detail::span reach = detail::span::cluster;

    WARPLINE_DEVICE handle(cluster_scratch& owner, detail::call_site site)
        : owner_(owner), opened_at_(site) {}

    /// The scratch has two sets of entries, its sides, which calls use alternately.
    WARPLINE_DEVICE unsigned next_side() const { return calls_ % 2; }

    /// Waits until every block has destroyed its handle. It cannot use the cluster barrier, on
    /// which the user may have arrived without waiting yet.
    WARPLINE_DEVICE void wait_for_peers_to_close() {
      if (detail::rank_in_block() != 0) return;
      const unsigned blocks = cluster::num_blocks();
      for (unsigned peer = 0; peer < blocks; ++peer)
        ::atomicAdd(ptx::peer_pointer(&owner_.closed_, peer), 1);
      detail::poll<detail::pace::back_off>(
          [&] { return ::atomicAdd(&owner_.closed_, 0) == blocks; },
          [&] {
            detail::fail(opened_at_, "",
                         "closing a cluster_scratch timed out|this block made {} calls", calls_);
          });
    }

    /// Gives every block's `mine` to every other, and returns a function that reads block i's.
    /// A block-wide barrier must lie between two calls.
    template <class Word>
    WARPLINE_DEVICE auto exchange(unsigned side, const Word& mine, detail::call_site site) {
      static_assert(sizeof(Word) <= sizeof(entry) && alignof(Word) <= alignof(entry),
                    "warpline: this scratch is too small for the value's type");
      // A peer writes to this side again only after it has this block's next message, which is
      // sent after all threads here have read this one.

      const unsigned parity = calls_++ / 2 % 2;
      entry* entries = owner_.entries_[side];
      detail::mbarrier& landed = owner_.landed_[side];
      const unsigned blocks = cluster::num_blocks();
      if (blocks == 1) {
        if (detail::rank_in_block() == 0) {
          ::new (static_cast<void*>(entries)) Word(mine);
          landed.arrive();
        }
      } else {
#pragma unroll 1
        for (unsigned peer = detail::rank_in_block(); peer < blocks;
             peer += detail::block_threads()) {
          detail::store_to_peer<16>(peer, &entries[cluster::block_rank()], mine, landed);
        }
        // This overlaps the stores' travel. The phase cannot end before the arrival.
        if (detail::rank_in_block() == 0) {
          landed.expect_bytes(blocks * detail::sent_bytes<Word>);
          landed.arrive();
        }
      }
      detail::poll<detail::mbarrier::await_pace>(
          [&] { return landed.await<scope::cluster>(parity); },
          [&] {
            detail::fail(site, "", "cluster collective timed out|not all {} blocks made call {}",
                         blocks, calls_);
          });
      return [entries](unsigned block) { return *reinterpret_cast<const Word*>(&entries[block]); };
    }

    cluster_scratch& owner_;
    detail::call_site opened_at_;
    unsigned calls_ = 0;
  };

  /// Every thread of the cluster calls it. It costs one cluster barrier, and orders no other
  /// memory. A scratch has one handle at a time.
  template <class Cluster>
  WARPLINE_DEVICE handle open(const Cluster&, WARPLINE_SITE) {
    static_assert(detail::reach_of<Cluster> == detail::span::cluster,
                  "warpline: open a cluster_scratch with the cluster");
    detail::expect_outside_roles(site);
    if (detail::rank_in_block() == 0) {
      if constexpr (detail::checked) {
        detail::expect(open_mark_ != is_open, site,
                       "a cluster_scratch was opened while it is open; pass its handle on");
        open_mark_ = is_open;
        closed_ = 0;
      }
      landed_[0].init(1);
      landed_[1].init(1);
    }
    detail::publish_barriers_to_cluster();  // Nobody may send to a block that has not got here.
    return handle(*this, site);
  }

 private:
  struct alignas(detail::larger(alignof(T), size_t{16})) entry {
    unsigned char bytes[detail::entry_bytes<T>];
  };
  entry entries_[2][detail::max_cluster_blocks];
  detail::mbarrier landed_[2];
  static constexpr uint64_t is_open = 0xc2b2ae3d27d4eb4fULL;  // Unlikely in garbage.
  uint64_t open_mark_;                                        // These two are for checked builds.
  unsigned closed_;
};

WARPLINE_END
