// How arrays share the L2 set-aside: arithmetic on device facts, with no call to CUDA.
#pragma once

#include <algorithm>
#include <optional>
#include <ostream>
#include <vector>

#include <warpline/host/device.cuh>

WARPLINE_BEGIN

/// An array that should stay in L2: `bytes` of global memory from `data`.
struct l2_request {
  const void* data = nullptr;
  size_t bytes = 0;
  /// The fraction of its lines that get `hit`. By default, as many as the set-aside has room for.
  ::std::optional<float> hit_ratio = ::std::nullopt;
  cudaAccessProperty hit = cudaAccessPropertyPersisting;  ///< For those lines.
  cudaAccessProperty miss = cudaAccessPropertyStreaming;  ///< For the rest; never persisting.
};

/// How the set-aside is divided among some requests.
struct l2_plan {
  size_t set_aside = 0;                           ///< Its size in bytes.
  ::std::vector<cudaAccessPolicyWindow> windows;  ///< One per request; `num_bytes` is 0 for none.
  ::std::string shortfall;  ///< What was not granted and why. Empty if nothing.
};

/// As a `limit`: whatever the device allows.
inline constexpr size_t no_l2_limit = ~size_t{0};

namespace detail {

inline void validate(const l2_request& r, size_t index) {
  warpline::require(r.data != nullptr || r.bytes == 0, "L2 request ", index,
                    " has a null pointer but ", r.bytes, " bytes");
  const float ratio = r.hit_ratio.value_or(1);
  warpline::require(ratio >= 0 && ratio <= 1, "L2 request ", index, " has hit_ratio ", ratio,
                    "; it must lie between 0 and 1");
  warpline::require(r.miss != cudaAccessPropertyPersisting, "L2 request ", index,
                    " has a persisting miss property; it must be normal or streaming");
}

/// Null if the device has a set-aside.
inline const char* why_no_set_aside(const device_facts& device) {
  if (device.arch < 80) return "L2 residency needs sm_80 or newer";
  if (device.mig) return "MIG disables the L2 set-aside";
  if (device.max_set_aside == 0) return "this device offers no L2 set-aside";
  return nullptr;
}

}  // namespace detail

/// Divides a set-aside of at most `limit` bytes. Requests with a hit ratio keep it; the others
/// share what is left at one common ratio. Under MPS, pass the server's set-aside as `limit`.
inline l2_plan plan_l2(const device_facts& device, const ::std::vector<l2_request>& requests,
                       size_t limit = no_l2_limit) {
  l2_plan plan;
  plan.windows.resize(requests.size());
  const auto note = [&](const ::std::string& why) {
    plan.shortfall += (plan.shortfall.empty() ? "" : "; ") + why;
  };
  for (size_t i = 0; i < requests.size(); ++i) detail::validate(requests[i], i);
  if (const char* why = detail::why_no_set_aside(device)) {
    note(why);
    return plan;
  }

  double given = 0;
  double open = 0;
  for (size_t i = 0; i < requests.size(); ++i) {
    const l2_request& r = requests[i];
    const size_t bytes = (::std::min)(r.bytes, device.max_window);
    if (bytes < r.bytes)
      note(detail::text("a window covers at most ", bytes, " of an array's ", r.bytes, " bytes"));
    plan.windows[i] = {const_cast<void*>(r.data), bytes, r.hit_ratio.value_or(1), r.hit, r.miss};
    if (r.hit == cudaAccessPropertyPersisting)
      (r.hit_ratio ? given : open) +=
          static_cast<double>(bytes) * static_cast<double>(plan.windows[i].hitRatio);
  }

  const auto wanted = static_cast<size_t>(given + open);
  plan.set_aside = (::std::min)({wanted, device.max_set_aside, limit});
  if (plan.set_aside == wanted) return plan;
  note(detail::text(
      wanted, " bytes should persist but the set-aside holds ", plan.set_aside,
      device.mps
          ? " (under MPS it is fixed by CUDA_DEVICE_DEFAULT_PERSISTING_L2_CACHE_PERCENTAGE_LIMIT)"
          : ""));
  const double room = (::std::max)(static_cast<double>(plan.set_aside) - given, 0.0);
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].hit != cudaAccessPropertyPersisting) continue;
    if (!requests[i].hit_ratio && open > 0)
      plan.windows[i].hitRatio = static_cast<float>(room / open);
    // With nothing to persist, a window would only make the array stream.
    if (plan.set_aside == 0 || plan.windows[i].hitRatio == 0) plan.windows[i] = {};
  }
  return plan;
}

/// Prints the set-aside, each window, and what was not granted.
inline ::std::ostream& operator<<(::std::ostream& out, const l2_plan& plan) {
  out << "L2 set-aside: " << plan.set_aside << " bytes\n";
  for (size_t i = 0; i < plan.windows.size(); ++i) {
    const cudaAccessPolicyWindow& w = plan.windows[i];
    out << "  window " << i << ": "
        << (w.num_bytes == 0 ? "none" : detail::text(w.num_bytes, " bytes, hit ratio ", w.hitRatio))
        << '\n';
  }
  if (!plan.shortfall.empty()) out << "  not granted: " << plan.shortfall << '\n';
  return out;
}

WARPLINE_END
