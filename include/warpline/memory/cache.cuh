// Per-access L2 hints and prefetch. None of them changes a result or orders memory.
#pragma once

#include <warpline/group/for_each.cuh>
#include <warpline/ptx/cache.cuh>
#include <warpline/ptx/copy.cuh>

WARPLINE_BEGIN

class cache_hint;

namespace detail {
WARPLINE_DEVICE ptx::policy policy_of(cache_hint hint);
}  // namespace detail

/// How L2 should treat the lines of an access. `{}` is no hint, and so is every hint on sm_75.
class cache_hint {
 public:
  cache_hint() = default;

  /// For data that is used once. The hint applies to `fraction` of the accesses, which is in (0,
  /// 1].
  WARPLINE_DEVICE static cache_hint evict_first([[maybe_unused]] float fraction = 1) {
    cache_hint hint;
    if constexpr (WARPLINE_ARCH >= 800) hint.policy_ = {ptx::evict_first(fraction), true};
    return hint;
  }

  /// Returns lines to ordinary treatment.
  WARPLINE_DEVICE static cache_hint evict_normal([[maybe_unused]] float fraction = 1) {
    cache_hint hint;
    if constexpr (WARPLINE_ARCH >= 800) hint.policy_ = {ptx::evict_normal(fraction), true};
    return hint;
  }

  /// Acts as no hint does. Choosing between this and another hint at run time costs no branch.
  WARPLINE_DEVICE static cache_hint evict_unchanged() {
    cache_hint hint;
    if constexpr (WARPLINE_ARCH >= 800) hint.policy_ = {ptx::evict_unchanged(1), true};
    return hint;
  }

  /// For data that should stay.
  WARPLINE_DEVICE static cache_hint evict_last([[maybe_unused]] float fraction = 1) {
    cache_hint hint;
    if constexpr (WARPLINE_ARCH >= 800) hint.policy_ = {ptx::evict_last(fraction), true};
    return hint;
  }

 private:
  friend __device__ ptx::policy detail::policy_of(cache_hint hint);
  ptx::policy policy_;
};

namespace detail {

WARPLINE_DEVICE ptx::policy policy_of(cache_hint hint) { return hint.policy_; }

/// A `T` as the widest units that its alignment allows.
template <class T>
struct units {
  using type = unit<detail::smaller(alignof(T), size_t{16})>;
  static constexpr int count = sizeof(T) / detail::smaller(alignof(T), size_t{16});
  type at[count];
};

}  // namespace detail

/// Loads `*at` from global memory with an L2 hint. `T` is trivially copyable.
template <class T>
WARPLINE_DEVICE T load(const T* at, [[maybe_unused]] cache_hint hint) {
  static_assert(detail::is_plain_data<T>,
                "warpline: a hinted access needs a trivially copyable type");
  using units = detail::units<T>;
  const auto* from = reinterpret_cast<const typename units::type*>(at);
  units u;
#pragma unroll
  for (int i = 0; i < units::count; ++i) {
    u.at[i] = WARPLINE_ARCH >= 800 && detail::policy_of(hint).given
                  ? ptx::load_hinted(from + i, detail::policy_of(hint).bits)
                  : from[i];
  }
  return detail::from_bits<T>(u);
}

/// Stores `value` in global memory with an L2 hint. `T` is trivially copyable.
template <class T>
WARPLINE_DEVICE void store(T* at, const detail::same<T>& value, cache_hint hint) {
  static_assert(detail::is_plain_data<T>,
                "warpline: a hinted access needs a trivially copyable type");
  using units = detail::units<T>;
  auto* to = reinterpret_cast<typename units::type*>(at);
  const T whole = value;  // Read through the reference, its bytes would be loaded one by one.
  const auto u = detail::from_bits<units>(whole);
#pragma unroll
  for (int i = 0; i < units::count; ++i) {
    if (WARPLINE_ARCH >= 800 && detail::policy_of(hint).given) {
      ptx::store_hinted(to + i, u.at[i], detail::policy_of(hint).bits);
    } else {
      ptx::store_whole(to + i, u.at[i]);
    }
  }
}

/// Starts bringing the line of global memory at `at` into L2.
WARPLINE_DEVICE void prefetch(const void* at) { ptx::prefetch_l2(at); }

/// Every member of `group` calls it. Together they start bringing `count` elements into L2.
template <class Group, class T>
WARPLINE_DEVICE void prefetch(const Group& group, const T* at, size_t count) {
  constexpr size_t step = 64;  // What one prefetch brings from memory.
  const size_t bytes = count * sizeof(T);
  const auto* first = reinterpret_cast<const char*>(at);
  if (static_cast<int64_t>(count) <= 0) return;  // A negative count arrives as a huge one.
  warpline::for_each(group, (bytes / step) + 2, [&](size_t i) {
    warpline::prefetch(first + detail::smaller(i * step, bytes - 1));
  });
}

WARPLINE_END
