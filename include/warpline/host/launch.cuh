// Launching a kernel, after checking that it can run.
#pragma once

#include <cuda_runtime.h>

#include <array>

#include <warpline/host/detail/capacity.cuh>

WARPLINE_BEGIN

/// The values for `<<<grid, block, shared, stream>>>`: `grid` in blocks, `block` in threads,
/// `shared` in bytes, and `stream`.
struct launch_shape {
  dim3 grid;
  dim3 block;
  size_t shared;
  cudaStream_t stream;
};

namespace detail {

/// A launch in CUDA's terms, with the kernel's opt-ins made, or the reason why it cannot run.
class WARPLINE_LOCAL planned_launch {
 public:
  /// With `afresh`, it makes the opt-ins and measures the capacity again, and ignores what is
  /// cached.
  planned_launch(const void* kernel, const launch_settings& s, bool (*has_budgets)(), bool afresh) {
    const int device = current_device();
    const kernel_facts& code = detail::facts_of_kernel(kernel, device);
    const device_facts& gpu = warpline::facts(device);
    const dim3 cluster = detail::cluster_of(code, s);
    verdict_ = detail::judge_launch(gpu, code, s,
                                    detail::needs_for(s).register_total != 0 && has_budgets());
    if (!verdict_.accepted()) return;
    check_stream(s.stream, device);
    native_ = {s.grid, s.block, s.shared, s.stream, attributes_.data(), 0};
    detail::opt_in(kernel, device, s.shared, detail::volume(cluster), afresh);
    const bool counts_blocks = detail::volume(cluster) > 1 || s.fill_up_to > 0 || s.cooperative;
    const int64_t capacity = counts_blocks ? detail::capacity_of(kernel, device, s, afresh) : 0;
    if (detail::volume(cluster) > 1) {
      auto& dims = add(cudaLaunchAttributeClusterDimension).clusterDim;
      dims = {cluster.x, cluster.y, cluster.z};
      verdict_.require(capacity > 0, "a cluster of ", detail::volume(cluster), " blocks with ",
                       s.shared,
                       " bytes of shared memory each does not fit on the stream's SMs of ",
                       gpu.name, "; use a smaller one");
      add(cudaLaunchAttributeClusterSchedulingPolicyPreference).clusterSchedulingPolicyPreference =
          s.cluster_policy;
    }
    if (s.fill_up_to > 0)
      native_.gridDim =
          dim3(static_cast<unsigned>(detail::filled_grid(s, capacity, detail::volume(cluster))));
    if (s.cooperative) {
      if (detail::volume(native_.gridDim) > capacity) {
        verdict_.refuse(cudaErrorCooperativeLaunchTooLarge, "a cooperative grid has ",
                        detail::volume(native_.gridDim), " blocks but only ", capacity,
                        " can be resident; use .fill_device() and loop over the work");
      }
      add(cudaLaunchAttributeCooperative).cooperative = 1;
    }
    if (s.carve_out >= 0)
      add(cudaLaunchAttributePreferredSharedMemoryCarveout).sharedMemCarveout =
          static_cast<unsigned>(s.carve_out);
    if (s.has_priority) add(cudaLaunchAttributePriority).priority = s.priority;
    if (s.window.num_bytes != 0)
      add(cudaLaunchAttributeAccessPolicyWindow).accessPolicyWindow = s.window;
    // Older code has no instruction to wait for the previous kernel, so it must not start early.
    if (s.dependent && code.arch >= 90)
      add(cudaLaunchAttributeProgrammaticStreamSerialization)
          .programmaticStreamSerializationAllowed = 1;
  }
  planned_launch(const planned_launch&) = delete;
  planned_launch& operator=(const planned_launch&) = delete;

  const cudaLaunchConfig_t& native() const { return native_; }
  launch_shape shape() const {
    return {native_.gridDim, native_.blockDim, native_.dynamicSmemBytes, native_.stream};
  }

  const verdict& judged() const { return verdict_; }

 private:
  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    cudaLaunchAttribute& attribute = attributes_[native_.numAttrs++];
    attribute.id = id;
    return attribute.val;
  }

  static void check_stream(cudaStream_t stream, int device) {
    static const bool several = [] {
      int count = 0;
      return detail::succeeded(cudaGetDeviceCount(&count)) && count > 1;
    }();
    if (!several || stream == nullptr) return;
    cudaStreamCaptureStatus status{};
    warpline::check(cudaStreamIsCapturing(stream, &status), "inspecting the stream");
    if (status != cudaStreamCaptureStatusNone)
      return;  // Asking for its device would end the capture.
    int owner = 0;
    const cudaError_t asked = cudaStreamGetDevice(stream, &owner);
    // A driver older than CUDA 12.8 cannot say. The launch itself then refuses a foreign stream.
    if (!detail::succeeded(asked) && asked == cudaErrorCallRequiresNewerDriver) return;
    warpline::check(asked, "finding the stream's GPU");
    detail::check_stream_device(owner, device);
  }

  verdict verdict_;
  ::std::array<cudaLaunchAttribute, 7> attributes_{};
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
  // A device reset, or the caller's own cudaFuncSetAttribute, can undo an opt-in or change the
  // capacity: hence a second try.
  for (bool afresh = false;; afresh = true) {
    const detail::planned_launch plan(reinterpret_cast<const void*>(kernel),
                                      detail::settings_of(how),
                                      has_register_budgets<::std::void_t<Parameters...>>, afresh);
    if (!afresh && !plan.judged().accepted()) continue;
    plan.judged().raise_if_refused();
    const cudaError_t code = cudaLaunchKernelEx(&plan.native(), kernel, arguments...);
    if (afresh) warpline::check(code, "launching the kernel");
    if (detail::succeeded(code)) return plan.shape();
  }
}

/// Makes the checks and opt-ins of `launch` for a `<<<>>>` launch. It refuses a config with
/// something that `<<<>>>` cannot carry.
template <class... Parameters>
static launch_shape prepare(const config& how, void (*kernel)(Parameters...)) {
  const detail::launch_settings& s = detail::settings_of(how);
  const bool sets_cluster =
      detail::volume(s.cluster) > 1 && detail::volume(warpline::facts(kernel).fixed_cluster) == 0;
  warpline::require(
      !sets_cluster && s.cluster_policy == cudaClusterSchedulingPolicyDefault && !s.cooperative &&
          !s.has_priority && s.window.num_bytes == 0 && !s.dependent && s.carve_out < 0,
      "<<<>>> cannot carry a cluster, its scheduling, cooperative, priority, a carve-out, an "
      "L2 window or "
      "dependent; use launch");
  const detail::planned_launch plan(reinterpret_cast<const void*>(kernel), s,
                                    has_register_budgets<::std::void_t<Parameters...>>, true);
  plan.judged().raise_if_refused();
  return plan.shape();
}

/// Whether `launch` would accept the config for this kernel, so that a launcher can fall back to
/// another. It queues nothing, and throws only if CUDA itself fails.
template <class... Parameters>
static bool can_launch(const config& how, void (*kernel)(Parameters...)) {
  return detail::planned_launch(reinterpret_cast<const void*>(kernel), detail::settings_of(how),
                                has_register_budgets<::std::void_t<Parameters...>>, false)
      .judged()
      .accepted();
}

/// How many blocks can be resident at once on the stream's SMs, which is the grid that
/// `fill_device` gives. The config's own grid does not matter. It is 0 if no block could launch.
template <class... Parameters>
static int64_t capacity(const config& how, void (*kernel)(Parameters...)) {
  const auto* code = reinterpret_cast<const void*>(kernel);
  const int device = detail::current_device();
  detail::launch_settings s = detail::settings_of(how);
  s.fill_up_to = 0;
  s.grid = detail::cluster_of(detail::facts_of_kernel(code, device), s);
  const detail::planned_launch plan(code, s, has_register_budgets<::std::void_t<Parameters...>>,
                                    false);
  return plan.judged().accepted() ? detail::capacity_of(code, device, s, false) : 0;
}

WARPLINE_END
