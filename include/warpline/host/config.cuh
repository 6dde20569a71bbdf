// The description of a launch.
#pragma once

#include <atomic>

#include <warpline/host/detail/held_needs.cuh>
#include <warpline/host/l2_window.cuh>
#include <warpline/memory/shared.cuh>

WARPLINE_BEGIN

class config;

namespace detail {

struct launch_settings {
  cudaStream_t stream = nullptr;
  dim3 grid;
  dim3 block;
  size_t shared = 0;
  int64_t fill_up_to = 0;  // 0 to use `grid`.
  int64_t evenly_by = 0;   // From `fill_evenly`, or 0.
  dim3 cluster;
  cudaClusterSchedulingPolicy cluster_policy = cudaClusterSchedulingPolicyDefault;
  int priority = 0;
  bool has_priority = false;
  int carve_out = -1;  // Negative to let CUDA choose.
  cudaAccessPolicyWindow window{};
  bool large_cluster = false;
  bool cooperative = false;
  bool dependent = false;
  launch_needs from_roles;   // Given by `config::roles`.
  launch_needs from_shared;  // Found in the type given to `config::shared`.
  bool holds_only_a_ring = false;
};

/// Set when a launch or a query reads a config, which several threads may do at once.
struct read_mark {
  read_mark() = default;
  read_mark(const read_mark& other) : is_set(other.is_set.load()) {}
  read_mark& operator=(read_mark other) { return is_set = other.is_set.load(), *this; }
  mutable ::std::atomic<bool> is_set{false};
};

inline const launch_settings& settings_of(const config& how);

inline int64_t volume(dim3 d) { return int64_t{d.x} * d.y * d.z; }

/// A struct may serve several kernels, so a ring in it counts only if the block has its size.
inline launch_needs needs_for(const launch_settings& s) {
  const bool counts = s.holds_only_a_ring || s.from_shared.threads == 0 ||
                      s.from_shared.threads == detail::volume(s.block);
  return counts ? detail::combined_needs(s.from_shared, s.from_roles) : s.from_roles;
}

}  // namespace detail

/// Everything about a launch but the kernel and its arguments. Setters chain, and `launch` checks.
class config {
 public:
  /// One block of one thread, on the stream `queue`.
  explicit config(cudaStream_t queue = nullptr) { stream(queue); }

  /// The stream to launch on. It belongs to the current GPU.
  config& stream(cudaStream_t queue) { return set(settings_.stream, queue); }

  /// A grid of exactly this size, in place of `fill_device` or `fill_evenly`.
  config& grid(dim3 blocks) {
    settings_.grid = blocks;
    settings_.fill_up_to = 0;
    return *this;
  }

  /// A one-dimensional grid. A count that `dim3` cannot hold is refused, not truncated.
  template <class Count, class = ::std::enable_if_t<::std::is_integral_v<Count>>>
  config& grid(Count blocks) {
    warpline::require(static_cast<uint64_t>(blocks) <= 0x7fffffff, "grid is ", +blocks,
                      " blocks; it must be 1 to 2147483647");
    return grid(dim3(static_cast<unsigned>(blocks)));
  }

  /// As many blocks as can be resident at once, but no more than `at_most` (rounded up to whole
  /// clusters) and at least one.
  config& fill_device(int64_t at_most = 0x7fffffff) {
    return set(settings_.fill_up_to, detail::larger<int64_t>(at_most, 1))
        .set(settings_.evenly_by, 0);
  }

  /// For `items` of equal cost that are dealt round robin: the fewest blocks that need no more
  /// rounds than a full device would. The grid is a multiple of `multiple`, and of the cluster.
  config& fill_evenly(int64_t items, int multiple = 1) {
    warpline::require(multiple >= 1, "fill_evenly's multiple is ", multiple,
                      "; it must be at least 1");
    return fill_device(items).set(settings_.evenly_by, int64_t{multiple});
  }

  /// The threads of a block.
  config& block(dim3 threads) { return set(settings_.block, threads); }

  /// Dynamic shared memory. The opt-in above 48 KB is made for you.
  config& shared(size_t bytes) { return set(settings_.shared, bytes); }

  /// Room for `dynamic_shared<T>()`. If `T` is a pipeline, this also does what `roles` does. If it
  /// is a plain struct, the launch checks the needs of the pipelines in it.
  template <class T>
  config& shared() {
    settings_.from_shared = detail::needs_within<T>();
    settings_.holds_only_a_ring = detail::needs_of<T>.threads != 0;
    if (settings_.holds_only_a_ring &&
        settings_.from_roles.threads != settings_.from_shared.threads)
      settings_.from_roles = {};
    if (settings_.holds_only_a_ring) default_block(settings_.from_shared.threads);
    return shared(dynamic_shared_bytes<T>);
  }

  /// Sets the block size from roles, or from a pipeline's, and has the launch check their needs.
  /// For a kernel that runs several sets of roles, call it for each. The first call after a launch
  /// forgets the roles that were given before it.
  template <class Roles>
  config& roles() {
    constexpr detail::launch_needs needs = detail::needs_of<Roles>;
    static_assert(needs.threads != 0 || needs.stages != 0,
                  "warpline: config::roles takes roles or a pipeline");
    default_block(needs.threads);
    if (launched_.is_set.exchange(false)) settings_.from_roles = {};
    return set(settings_.from_roles, detail::combined_needs(settings_.from_roles, needs));
  }

  /// The percentage of an SM's memory to make shared memory and not L1. Kernels run side by side on
  /// an SM only if they agree on it.
  config& carve_out(int percent) {
    warpline::require(percent >= 0 && percent <= 100, "carve_out is ", percent,
                      "; it must be 0 to 100");
    return set(settings_.carve_out, percent);
  }

  /// Blocks per cluster, up to 8. A cluster of one block is allowed on any GPU.
  config& cluster(dim3 blocks) { return set(settings_.cluster, blocks); }

  /// Allows clusters of up to 16 blocks, which not every GPU can run.
  config& large_cluster() { return set(settings_.large_cluster, true); }

  /// How CUDA should place a cluster's blocks on SMs. It counts only with a cluster of several
  /// blocks.
  config& cluster_scheduling(cudaClusterSchedulingPolicy policy) {
    return set(settings_.cluster_policy, policy);
  }

  /// All blocks are resident at once, as grid barriers and grid collectives need.
  config& cooperative() { return set(settings_.cooperative, true); }

  /// Lower numbers run first; `device_facts` has the range.
  config& priority(int level) {
    return set(settings_.priority, level).set(settings_.has_priority, true);
  }

  /// Gives this launch an L2 window, from an `l2_reservation`. An empty one changes nothing.
  config& l2_window(const warpline::l2_window& window) {
    return set(settings_.window, window.native());
  }

  /// The kernel may start before the previous one in the stream has ended, and must call
  /// `wait_for_previous_kernel`. A kernel compiled below sm_90 keeps plain stream order.
  config& dependent() { return set(settings_.dependent, true); }

 private:
  friend const detail::launch_settings& detail::settings_of(const config& how);

  void default_block(int threads) {
    if (threads != 0 && detail::volume(settings_.block) == 1) block(static_cast<unsigned>(threads));
  }

  template <class Field, class Value>
  config& set(Field& field, const Value& value) {
    field = value;
    return *this;
  }

  detail::launch_settings settings_;
  detail::read_mark launched_;
};

namespace detail {
inline const launch_settings& settings_of(const config& how) {
  how.launched_.is_set.store(true, ::std::memory_order_relaxed);
  return how.settings_;
}
}  // namespace detail

/// How a host thread waits for `stream`: by spinning, yielding or blocking. CUDA accepts this
/// policy for a stream, not for a launch.
inline void set_synchronization_policy(cudaStream_t stream, cudaSynchronizationPolicy policy) {
  cudaStreamAttrValue value{};
  value.syncPolicy = policy;
  warpline::check(cudaStreamSetAttribute(stream, cudaStreamAttributeSynchronizationPolicy, &value),
                  "setting a stream's synchronisation policy");
}

WARPLINE_END
