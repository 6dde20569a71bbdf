// How many blocks of a launch can be resident at once.
#pragma once

#include <tuple>

#include <warpline/host/detail/launch_rules.cuh>
#include <warpline/host/occupancy.cuh>

WARPLINE_BEGIN
namespace detail {

/// Lifts a kernel's limits as far as a launch needs: always to the maximum, so that threads which
/// launch one kernel with different sizes cannot undo each other. That takes a microsecond, so it
/// is remembered, unless `afresh`.
WARPLINE_LOCAL inline void opt_in(const void* kernel, int device, size_t shared,
                                  int64_t cluster_blocks, bool afresh) {
  constexpr size_t without_opt_in = size_t{48} * 1024;
  const auto set = [&](cudaFuncAttribute attribute, size_t value) {
    static memo<::std::tuple<const void*, int, cudaFuncAttribute>, bool> made;
    const auto make = [&] {
      warpline::check(cudaFuncSetAttribute(kernel, attribute, static_cast<int>(value)),
                      "raising the kernel's shared-memory or cluster limit");
      return true;
    };
    return afresh ? make() : made.get({kernel, device, attribute}, make);
  };
  const size_t fixed = detail::facts_of_kernel(kernel, device).static_shared;
  if (shared + fixed > without_opt_in)
    set(cudaFuncAttributeMaxDynamicSharedMemorySize,
        detail::true_facts(device).shared_per_block - fixed);
  if (cluster_blocks > 8) set(cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
}

WARPLINE_LOCAL inline int64_t measure_capacity(const void* kernel, int device,
                                               const launch_settings& s, int sms) {
  const kernel_facts& code = detail::facts_of_kernel(kernel, device);
  const dim3 cluster = detail::cluster_of(code, s);
  detail::opt_in(kernel, device, s.shared, detail::volume(cluster), true);
  const int uncarved =
      detail::cuda_blocks_per_sm(kernel, static_cast<int>(detail::volume(s.block)), s.shared);
  int per_sm = uncarved;
  if (s.carve_out >= 0) {
    // CUDA's answer knows only the kernel's own carve-out. So does its test of a cooperative grid.
    per_sm = detail::occupancy_of(kernel, device, s, 1).blocks_per_sm;
    if (s.cooperative) per_sm = detail::smaller(per_sm, uncarved);
  }
  if (detail::volume(cluster) == 1 || per_sm == 0) return int64_t{per_sm} * sms;

  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {cluster.x, cluster.y, cluster.z};
  cudaLaunchConfig_t one{cluster, s.block, s.shared, s.stream, &attribute, 1};
  if (per_sm < uncarved) {
    // CUDA cannot be asked about a carve-out. So ask about blocks with so much shared memory that
    // just as few fit.
    const device_facts& gpu = warpline::facts(device);
    const size_t each = gpu.shared_per_sm / static_cast<size_t>(per_sm) / 128 * 128;
    one.dynamicSmemBytes = each - gpu.shared_reserved - code.static_shared;
    detail::opt_in(kernel, device, one.dynamicSmemBytes, 1, true);
  }
  int clusters = 0;
  warpline::check(cudaOccupancyMaxActiveClusters(&clusters, kernel, &one),
                  "finding how many clusters fit");
  return detail::smaller<int64_t>(clusters, int64_t{per_sm} * sms / detail::volume(cluster)) *
         detail::volume(cluster);
}

/// For the real kernel, the whole config and the SMs of the stream's context. The config has passed
/// the rules. The answer is remembered, unless `afresh`.
WARPLINE_LOCAL inline int64_t capacity_of(const void* kernel, int device, const launch_settings& s,
                                          bool afresh) {
  using key =
      ::std::tuple<const void*, int, unsigned long long, int, int64_t, size_t, int64_t, int, bool>;
  static memo<key, int64_t> known;
  const stream_context context = detail::context_of(s.stream);
  const auto measure = [&] { return detail::measure_capacity(kernel, device, s, context.sms); };
  if (afresh) return measure();
  return known.get({kernel, device, context.id, context.sms, detail::volume(s.block), s.shared,
                    detail::volume(detail::cluster_of(detail::facts_of_kernel(kernel, device), s)),
                    s.carve_out, s.cooperative},
                   measure);
}

}  // namespace detail
WARPLINE_END
