// Fitting a ring to the shared memory of the GPU at hand, and trying it with less.
#pragma once

#include <warpline/host/device.cuh>
#include <warpline/memory/shared.cuh>

WARPLINE_BEGIN

/// The most stages, up to `Most`, with which a `Storage<Stages>` fits in `bytes` of dynamic shared
/// memory, or 0 if none does.
template <template <int> class Storage, int Most = 16>
constexpr int stages_that_fit(size_t bytes) {
  static_assert(Most >= 1, "warpline: a pipeline has at least one stage");
  if (dynamic_shared_bytes<Storage<Most>> <= bytes) return Most;
  if constexpr (Most > 1) return warpline::stages_that_fit<Storage, Most - 1>(bytes);
  return 0;
}

namespace detail {

template <template <int> class Storage, int Most, size_t Beside, size_t KiB, size_t... Smaller,
          class Launch>
auto with_stages_for(size_t room, Launch& launch) {
  if constexpr (sizeof...(Smaller) > 0) {
    if (room < KiB * 1024)
      return detail::with_stages_for<Storage, Most, Beside, Smaller...>(room, launch);
  }
  constexpr size_t bytes = (KiB * 1024) - detail::smaller(Beside, KiB * 1024);
  // If not even one stage fits, the launch says so.
  constexpr int stages = detail::larger(warpline::stages_that_fit<Storage, Most>(bytes), 1);
  return launch(::std::integral_constant<int, stages>{});
}

}  // namespace detail

/// Returns `launch(stages)`, where `stages` is a `std::integral_constant`: the most, up to `Most`,
/// with which a `Storage<Stages>` fits in a block of the current GPU. It leaves `Beside` bytes for
/// the kernel's static shared memory. `launch` is compiled for blocks of 227, 163, 99 and 64 KB.
template <template <int> class Storage, int Most = 16, size_t Beside = 1024, class Launch>
auto with_most_stages(Launch launch) {
  return detail::with_stages_for<Storage, Most, Beside, 227, 163, 99, 64>(
      warpline::facts().shared_per_block, launch);
}

/// For tests. While it lives, `facts` gives every GPU at most `bytes` of shared memory a block, in
/// all threads. So `with_most_stages` chooses, and launches are refused, as on a smaller chip.
class [[nodiscard]] shared_limit {
 public:
  /// `bytes` is at least the 64 KB that every GPU has, such as `facts("sm_86").shared_per_block`.
  explicit shared_limit(size_t bytes) {
    warpline::require(bytes >= size_t{64} * 1024, "a shared_limit of ", bytes,
                      " bytes is below the 65536 that every GPU has; give it in bytes");
    before_ = detail::limited_shared.exchange(bytes);
  }
  /// Brings back the limit from before.
  ~shared_limit() { detail::limited_shared = before_; }
  shared_limit(const shared_limit&) = delete;
  shared_limit& operator=(const shared_limit&) = delete;

 private:
  size_t before_;
};

WARPLINE_END
