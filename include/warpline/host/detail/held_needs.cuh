// What the rings inside a struct ask of a launch.
//
// C++17 cannot list a struct's members, but it can initialise them. `T{{}, {}, probe}` converts the
// probe to the type of the third member, and so tells it that type.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <warpline/core/detail/needs.cuh>

WARPLINE_BEGIN
namespace detail {

/// The needs of a kernel that runs both. Roles of another size belong to another kernel, and
/// replace the earlier ones.
inline launch_needs combined_needs(const launch_needs& earlier, const launch_needs& later) {
  if (earlier.threads != 0 && later.threads != 0 && earlier.threads != later.threads) return later;
  launch_needs all = later.register_total != 0 ? later : earlier;
  if (earlier.register_total != 0 && later.register_total != 0) {
    all.register_total = detail::larger(earlier.register_total, later.register_total);
    all.registers_from = detail::larger(earlier.registers_from, later.registers_from);
    all.registers_to = detail::smaller(earlier.registers_to, later.registers_to);
    all.registers_after = detail::smaller(earlier.registers_after, later.registers_after);
  }
  all.threads = detail::larger(earlier.threads, later.threads);
  const launch_needs& staged = later.stages != 0 ? later : earlier;
  return detail::with_stages(all, staged.stages, staged.stage_bytes,
                             detail::larger(earlier.cluster_blocks, later.cluster_blocks));
}

template <class T>
launch_needs needs_within();

struct member_probe {
  launch_needs* found;

  template <class Member, class = ::std::enable_if_t<::std::is_aggregate_v<Member> ||
                                                     needs_of<Member>.stages != 0 ||
                                                     needs_of<Member>.threads != 0>>
  operator Member() const {  // NOLINT(google-explicit-constructor)
    *found = detail::combined_needs(*found, needs_within<Member>());
    return Member{};
  }
};

/// Detects a member whose constructor takes any argument. Such a member is skipped, because its
/// constructor must not be run on a probe.
struct anything {};

#ifdef __GNUC__
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#endif

/// The member is no ring and no struct, or there is none.
template <class T, class Position>
void probe_member(launch_needs&, Position, ...) {}

#define WARPLINE_PROBE(position, ...)                                                   \
  template <class T>                                                                    \
  auto probe_member(launch_needs&, ::std::integral_constant<int, position>, int)        \
      -> decltype(void(T{__VA_ARGS__ anything{}})) {}                                   \
  template <class T>                                                                    \
  auto probe_member(launch_needs& found, ::std::integral_constant<int, position>, long) \
      -> decltype(void(T{__VA_ARGS__ member_probe{}})) {                                \
    const ::std::unique_ptr<T> built(new T{__VA_ARGS__ member_probe{&found}});          \
  }
WARPLINE_PROBE(0, )
WARPLINE_PROBE(1, {}, )
WARPLINE_PROBE(2, {}, {}, )
WARPLINE_PROBE(3, {}, {}, {}, )
WARPLINE_PROBE(4, {}, {}, {}, {}, )
WARPLINE_PROBE(5, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(6, {}, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(7, {}, {}, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(8, {}, {}, {}, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(9, {}, {}, {}, {}, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(10, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, )
WARPLINE_PROBE(11, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, )
#undef WARPLINE_PROBE

#ifdef __GNUC__
#pragma GCC diagnostic pop
#endif

template <class T, int... Positions>
launch_needs needs_of_members(::std::integer_sequence<int, Positions...>) {
  launch_needs found;
  (detail::probe_member<T>(found, ::std::integral_constant<int, Positions>{}, 0), ...);
  return found;
}

/// The needs of `T`, or of the first 12 members of a plain struct, through arrays and nested
/// structs.
template <class T>
launch_needs needs_within() {
  using one = ::std::remove_all_extents_t<T>;
  if constexpr (::std::is_aggregate_v<one> && ::std::is_trivially_default_constructible_v<one> &&
                ::std::is_trivially_destructible_v<one> && sizeof(one) <= size_t{1} << 20) {
    static const launch_needs found =
        detail::needs_of_members<one>(::std::make_integer_sequence<int, 12>{});
    return found;
  } else {
    return needs_of<one>;
  }
}

}  // namespace detail
WARPLINE_END
