// Launching a kernel, after checking that it can run.
#pragma once

#include <cuda_runtime.h>

#include <algorithm>
#include <array>
#include <tuple>

#include <warpline/host/launch_rules.cuh>

WARPLINE_BEGIN

/// The four values for `<<<>>>`.
struct launch_shape {
  dim3 grid;
  dim3 block;
  size_t shared;
  cudaStream_t stream;
};

namespace detail {

/// A checked launch in CUDA's terms, with the kernel's opt-ins made.
class WARPLINE_LOCAL planned_launch {
 public:
  /// With `afresh`, it does not trust its memory of having made them.
  planned_launch(const void* kernel, const launch_settings& s, bool afresh)
      : kernel_(kernel),
        device_(current_device()),
        gpu_(facts(device_)),
        code_(facts_of_kernel(kernel, device_)),
        cluster_(cluster_of(code_, s)) {
    check_launch(gpu_, code_, s);
    check_stream(s.stream);
    native_ = {s.grid, s.block, s.shared, s.stream, attributes_.data(), 0};
    opt_in(afresh);
    if (volume(cluster_) > 1) {
      auto& dims = add(cudaLaunchAttributeClusterDimension).clusterDim;
      dims = {cluster_.x, cluster_.y, cluster_.z};
      require(capacity() > 0, "a cluster of ", volume(cluster_), " blocks with ", s.shared,
              " bytes of shared memory each does not fit on ", gpu_.name, "; use a smaller one");
      add(cudaLaunchAttributeClusterSchedulingPolicyPreference).clusterSchedulingPolicyPreference =
          s.cluster_policy;
    }
    if (s.fill_up_to > 0) native_.gridDim = dim3(filled_grid(s, capacity(), volume(cluster_)));
    if (s.cooperative) {
      check_resident(volume(native_.gridDim), capacity());
      add(cudaLaunchAttributeCooperative).cooperative = 1;
    }
    if (s.carve_out >= 0)
      add(cudaLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout = s.carve_out;
    if (s.has_priority) add(cudaLaunchAttributePriority).priority = s.priority;
    if (s.window.num_bytes != 0)
      add(cudaLaunchAttributeAccessPolicyWindow).accessPolicyWindow = s.window;
    // Older code has no instruction to wait for the previous kernel, so it must not start early.
    if (s.dependent && code_.arch >= 90)
      add(cudaLaunchAttributeProgrammaticStreamSerialization)
          .programmaticStreamSerializationAllowed = 1;
  }
  planned_launch(const planned_launch&) = delete;
  planned_launch& operator=(const planned_launch&) = delete;

  const cudaLaunchConfig_t& native() const { return native_; }
  launch_shape shape() const {
    return {native_.gridDim, native_.blockDim, native_.dynamicSmemBytes, native_.stream};
  }

  /// How many blocks can be resident at once.
  int64_t capacity() const {
    static memo<std::tuple<const void*, int, int64_t, size_t, int64_t>, int64_t> known;
    return known.get(
        {kernel_, device_, volume(native_.blockDim), native_.dynamicSmemBytes, volume(cluster_)},
        [&] {
          int count = 0;
          opt_in(true);
          if (volume(cluster_) == 1) {
            check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(
                      &count, kernel_, static_cast<int>(volume(native_.blockDim)),
                      native_.dynamicSmemBytes),
                  "finding the kernel's occupancy");
            return int64_t{count} * gpu_.sms;
          }
          cudaLaunchConfig_t one = native_;
          one.gridDim = cluster_;
          one.numAttrs = 1;
          check(cudaOccupancyMaxActiveClusters(&count, kernel_, &one),
                "finding how many clusters fit");
          return count * volume(cluster_);
        });
  }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    cudaLaunchAttribute& attribute = attributes_[native_.numAttrs++];
    attribute.id = id;
    return attribute.val;
  }

  void check_stream(cudaStream_t stream) const {
    static const bool several = [] {
      int count = 0;
      return succeeded(cudaGetDeviceCount(&count)) && count > 1;
    }();
    if (!several || stream == nullptr) return;
    cudaStreamCaptureStatus status{};
    check(cudaStreamIsCapturing(stream, &status), "inspecting the stream");
    if (status != cudaStreamCaptureStatusNone)
      return;  // Asking for its device would end the capture.
    int owner = 0;
    check(cudaStreamGetDevice(stream, &owner), "finding the stream's GPU");
    check_stream_device(owner, device_);
  }

  /// Always to the maximum, so that threads which launch one kernel with different sizes cannot
  /// undo each other. Remembered, because it takes a microsecond.
  void opt_in(bool afresh) const {
    constexpr size_t without_opt_in = size_t{48} * 1024;
    const auto set = [&](cudaFuncAttribute attribute, size_t value) {
      static memo<std::tuple<const void*, int, cudaFuncAttribute>, bool> made;
      const auto make = [&] {
        check(cudaFuncSetAttribute(kernel_, attribute, static_cast<int>(value)),
              "raising the kernel's shared-memory or cluster limit");
        return true;
      };
      return afresh ? make() : made.get({kernel_, device_, attribute}, make);
    };
    if (native_.dynamicSmemBytes + code_.static_shared > without_opt_in)
      set(cudaFuncAttributeMaxDynamicSharedMemorySize, gpu_.shared_per_block - code_.static_shared);
    if (volume(cluster_) > 8) set(cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  }

  const void* kernel_;
  int device_;
  const device_facts& gpu_;
  const kernel_facts& code_;
  dim3 cluster_;
  std::array<cudaLaunchAttribute, 7> attributes_{};
  cudaLaunchConfig_t native_{};
};

}  // namespace detail

/// Queues `kernel(arguments...)` on the current GPU, or throws `error` before anything starts. It
/// never synchronises, and can be captured and called from any thread. Returns what it launched.
template <class... Parameters, class... Arguments>
static launch_shape launch(const config& how, void (*kernel)(Parameters...),
                           const Arguments&... arguments) {
  static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                "warpline: give one argument for each parameter of the kernel");
  // A device reset, or the caller's own cudaFuncSetAttribute, can undo an opt-in: hence a second
  // try.
  for (bool afresh = false;; afresh = true) {
    const detail::planned_launch plan(reinterpret_cast<const void*>(kernel),
                                      detail::settings_of(how), afresh);
    const cudaError_t code = cudaLaunchKernelEx(&plan.native(), kernel, arguments...);
    if (afresh) check(code, "launching the kernel");
    if (detail::succeeded(code)) return plan.shape();
  }
}

/// Makes the checks and opt-ins of `launch` for a `<<<>>>` launch. It refuses a config with
/// something that `<<<>>>` cannot carry.
template <class... Parameters>
static launch_shape prepare(const config& how, void (*kernel)(Parameters...)) {
  const detail::launch_settings& s = detail::settings_of(how);
  const bool sets_cluster =
      detail::volume(s.cluster) > 1 && detail::volume(facts(kernel).fixed_cluster) == 0;
  require(!sets_cluster && s.cluster_policy == cudaClusterSchedulingPolicyDefault &&
              !s.cooperative && !s.has_priority && s.window.num_bytes == 0 && !s.dependent &&
              s.carve_out < 0,
          "<<<>>> cannot carry a cluster, its scheduling, cooperative, priority, a carve-out, an "
          "L2 window or "
          "dependent; use launch");
  return detail::planned_launch(reinterpret_cast<const void*>(kernel), s, true).shape();
}

WARPLINE_END
