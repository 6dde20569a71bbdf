// The shared memory of the other blocks of a cluster.
#pragma once

#include <warpline/sync/barrier.cuh>

WARPLINE_BEGIN
namespace detail {

template <class T>
inline constexpr unsigned sent_bytes = 4 * words<T>::count;

/// Writes `value` over block `rank`'s copy of `*to`, which is aligned to `Alignment`, and credits
/// `sent_bytes<T>` to its copy of `bar`. The cluster has more than one block.
template <int Alignment, class T>
WARPLINE_DEVICE void store_to_peer([[maybe_unused]] unsigned rank, [[maybe_unused]] void* to,
                                   [[maybe_unused]] const T& value,
                                   [[maybe_unused]] mbarrier& bar) {
#if WARPLINE_ARCH >= 900
  constexpr int count = words<T>::count;
  constexpr int step =
      Alignment >= 16 && count % 4 == 0 ? 4 : (Alignment >= 8 && count % 2 == 0 ? 2 : 1);
  const words<T> w(value);
  const unsigned address = ptx::peer_address(to, rank);
  const unsigned signal = ptx::peer_address(bar.native(), rank);
#pragma unroll
  for (int i = 0; i < count; i += step) ptx::peer_store<step>(address + (4 * i), &w.at[i], signal);
#endif
}

}  // namespace detail

/// While one lives, every block of the cluster has started and none has exited, so their shared
/// memory can be used. Every thread of the cluster makes it and destroys it; each is a cluster
/// barrier.
class [[nodiscard]] peers {
 public:
  /// Every thread of the cluster calls it. A cluster barrier: afterwards all blocks are running,
  /// and see what the others wrote before.
  template <class Cluster>
  WARPLINE_DEVICE explicit peers(const Cluster&, WARPLINE_SITE) {
    static_assert(detail::reach_of<Cluster> == detail::span::cluster,
                  "warpline: peers takes the cluster");
    detail::expect_outside_roles(site);
    cluster::sync();  // Every block is running, and has set up its memory and barriers.
  }
  /// A cluster barrier too.
  WARPLINE_DEVICE ~peers() { cluster::sync(); }  // No block exits while another may touch it.
  peers(const peers&) = delete;
  peers& operator=(const peers&) = delete;

  /// Block `rank`'s copy of the shared variable `local`. Do not keep it beyond this object.
  template <class T>
  WARPLINE_DEVICE T& at(unsigned rank, T& local, WARPLINE_SITE) const& {
    expect_peer(rank, &local, site);
    return *ptx::peer_pointer(&local, rank);
  }
  template <class T>
  T& at(unsigned rank, T& local) const&& = delete;

  /// Stores `value` in block `rank`'s copy of `local`. Once it has landed, it counts as one arrival
  /// at that block's copy of `bar`. Never blocks, and publishes nothing but `value`.
  template <class T>
  WARPLINE_DEVICE void send(unsigned rank, T& local, const detail::same<T>& value, barrier& bar,
                            WARPLINE_SITE) const {
    static_assert(detail::is_plain_data<T> && alignof(T) >= 4,
                  "warpline: a value to send is trivially copyable and 4-byte aligned");
    expect_peer(rank, &local, site);
    detail::shake();
    detail::mbarrier& core = detail::barrier_access::core(bar);
    if (cluster::num_blocks() == 1) {
      local = value;
      core.arrive();
    } else {
      core.arrive_at(rank, sizeof(T));
      detail::store_to_peer<alignof(T)>(rank, &local, value, core);
    }
  }

  /// `bar.wait(p)` for a barrier that peers send to.
  WARPLINE_DEVICE void wait(barrier& bar, phase& p, WARPLINE_SITE) const {
    detail::barrier_access::wait_for_peers(bar, p, site);
  }

 private:
  WARPLINE_DEVICE static void expect_peer(unsigned rank, const void* local,
                                          detail::call_site site) {
    detail::expect(rank < cluster::num_blocks(), site, "block {} is not in a cluster of {}", rank,
                   cluster::num_blocks());
    detail::expect(ptx::is_shared(local), site, "only shared memory has a copy in a peer block");
  }
};

WARPLINE_END
