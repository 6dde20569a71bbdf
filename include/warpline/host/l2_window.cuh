// Putting an L2 window on a stream or a graph node.
#pragma once

#include <utility>

#include <warpline/host/error.cuh>

WARPLINE_BEGIN

/// Keeps a window on a stream, and puts the stream's earlier one back when it ends. The stream must
/// outlive it.
class [[nodiscard]] l2_guard {
 public:
  /// Takes over from `other`, which then restores nothing.
  l2_guard(l2_guard&& other) noexcept
      : stream_(other.stream_),
        before_(other.before_),
        active_(::std::exchange(other.active_, false)) {}
  l2_guard& operator=(l2_guard&&) = delete;
  /// Restores the stream's earlier window. It never throws.
  ~l2_guard() {
    if (active_)
      detail::succeeded(
          cudaStreamSetAttribute(stream_, cudaStreamAttributeAccessPolicyWindow, &before_));
  }

 private:
  friend class l2_window;

  l2_guard(cudaStream_t stream, const cudaAccessPolicyWindow& window)
      : stream_(stream), active_(window.num_bytes != 0) {
    if (!active_) return;
    warpline::check(cudaStreamGetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &before_),
                    "reading a stream's L2 window");
    cudaStreamAttrValue value{};
    value.accessPolicyWindow = window;
    warpline::check(cudaStreamSetAttribute(stream, cudaStreamAttributeAccessPolicyWindow, &value),
                    "putting an L2 window on a stream");
  }

  cudaStream_t stream_;
  cudaStreamAttrValue before_{};
  bool active_;
};

/// One array's window, as its reservation grants it now. A stream, launch or node has one window.
/// Where nothing was granted it is empty, and applying it changes nothing.
class l2_window {
 public:
  l2_window() = default;
  /// Wraps one of CUDA's own. It reserves no set-aside.
  explicit l2_window(const cudaAccessPolicyWindow& window) : window_(window) {}

  /// The bytes that it covers; 0 if it is empty.
  size_t bytes() const { return window_.num_bytes; }
  /// The fraction of its lines that get the request's `hit` property.
  float hit_ratio() const { return window_.hitRatio; }
  /// As CUDA's own type.
  const cudaAccessPolicyWindow& native() const { return window_; }

  /// For the kernels launched or captured into `stream` while the guard lives.
  l2_guard apply(cudaStream_t stream) const { return {stream, window_}; }

  /// For a kernel node, before its graph is instantiated.
  void apply(cudaGraphNode_t node) const {
    cudaGraphNodeType type{};
    warpline::check(cudaGraphNodeGetType(node, &type), "reading a graph node's type");
    warpline::require(type == cudaGraphNodeTypeKernel,
                      "an L2 window goes on a kernel node, not on a node of type ", type);
    if (bytes() == 0) return;
    cudaKernelNodeAttrValue value{};
    value.accessPolicyWindow = window_;
    warpline::check(
        cudaGraphKernelNodeSetAttribute(node, cudaKernelNodeAttributeAccessPolicyWindow, &value),
        "putting an L2 window on a graph node");
  }

 private:
  cudaAccessPolicyWindow window_{};
};

WARPLINE_END
