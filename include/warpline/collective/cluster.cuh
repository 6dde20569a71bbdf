// The scratch that carries collectives across the blocks of a cluster.
#pragma once

#include <warpline/collective/dispatch.cuh>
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

    // No peer is left to wait for: a call returns only once everything sent here has arrived.
    WARPLINE_DEVICE ~handle() {
      __syncthreads();  // Nobody may still be waiting.
      if (detail::rank_in_block() == 0) {
        for (detail::mbarrier& landed : owner_.landed_) landed.destroy();
      }
      __syncthreads();  // Nobody may reuse the bytes before that.
    }

   private:
    friend class cluster_scratch;
    friend struct detail::across_blocks;
    static constexpr detail::span reach = detail::span::cluster;

    WARPLINE_DEVICE explicit handle(cluster_scratch& owner) : owner_(owner) {}

    /// Gives every block's `mine` to every other, and returns a function that reads block i's.
    /// A block-wide barrier must lie between two calls.
    template <class Word>
    WARPLINE_DEVICE auto exchange(const Word& mine, detail::call_site site) {
      static_assert(sizeof(Word) <= sizeof(slot),
                    "warpline: this scratch is too small for the value's type");
      // A peer writes to this side again only after it has this block's next message, which is
      // sent after all threads here have read this one.
      const unsigned side = calls_ % 2;
      const unsigned parity = calls_++ / 2 % 2;
      slot* slots = owner_.slots_[side];
      detail::mbarrier& landed = owner_.landed_[side];
      const unsigned blocks = cluster::num_blocks();
      if (blocks == 1) {
        if (detail::rank_in_block() == 0) {
          *reinterpret_cast<Word*>(slots) = mine;
          landed.arrive();
        }
      } else {
        if (detail::rank_in_block() == 0) {
          landed.expect_bytes(blocks * detail::sent_bytes<Word>);
          landed.arrive();
        }
#pragma unroll 1
        for (unsigned peer = detail::rank_in_block(); peer < blocks;
             peer += detail::block_threads()) {
          detail::store_to_peer<16>(peer, &slots[cluster::block_rank()], mine, landed);
        }
      }
      detail::poll([&] { return landed.await<scope::cluster>(parity); },
                   [&] {
                     detail::fail(site, "",
                                  "cluster collective timed out|not all {} blocks made call {}",
                                  blocks, calls_);
                   });
      return [slots](unsigned block) { return *reinterpret_cast<const Word*>(&slots[block]); };
    }

    cluster_scratch& owner_;
    unsigned calls_ = 0;
  };

  /// Every thread of the cluster calls it. It costs one cluster barrier, and orders no other
  /// memory.
  template <class Cluster>
  WARPLINE_DEVICE handle open(const Cluster&, WARPLINE_SITE) {
    static_assert(detail::reach_of<Cluster> == detail::span::cluster,
                  "warpline: open a cluster_scratch with the cluster");
    detail::expect_reachable<Cluster>(site);
    if (detail::rank_in_block() == 0) {
      landed_[0].init(1);
      landed_[1].init(1);
    }
    detail::publish_barriers_to_cluster();  // Nobody may send to a block that has not got here.
    return handle(*this);
  }

 private:
  struct alignas(detail::larger(alignof(T), size_t{16})) slot {
    unsigned char bytes[detail::slot_bytes<T>];
  };
  slot slots_[2][detail::max_cluster_blocks];
  detail::mbarrier landed_[2];
};

WARPLINE_END
