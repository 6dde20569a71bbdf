// Sends a collective to the level that its group needs.
#pragma once

#include <warpline/collective/detail/blocks.cuh>
#include <warpline/collective/first_n.cuh>

WARPLINE_BEGIN
namespace detail {

template <class Group, class Scratch>
WARPLINE_DEVICE void require_scratch() {
  constexpr bool given = !::cuda::std::is_same_v<Scratch, no_scratch>;
  static_assert(
      reach_of<Group> != span::cluster || given,
      "warpline: a cluster collective takes an opened cluster_scratch as its last argument");
  static_assert(reach_of<Group> != span::grid || given,
                "warpline: a grid collective takes an opened grid_scratch as its last argument");
}

template <class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE Word reduce_words(const Group& group, const Word& w, Op op,
                                  [[maybe_unused]] Scratch& given, call_site site) {
  require_scratch<Group, Scratch>();
  detail::expect_reachable(group, site);
  shake();
  if constexpr (reach_of<Group> == span::lanes) {
    return detail::reduce_lanes(detail::lanes_of(group), w, op);
  } else if constexpr (reach_of<Group> == span::warps) {
    return detail::reduce_warps(group, w, op, given, site);
  } else {
    return across_blocks::reduce<Group>(w, op, given, site);
  }
}

template <class Kind, class Group, class Word, class Op, class Scratch>
WARPLINE_DEVICE scanned<Word> scan_words(const Group& group, const Word& w, Op op,
                                         [[maybe_unused]] Scratch& given, call_site site) {
  require_scratch<Group, Scratch>();
  detail::expect_reachable(group, site);
  shake();
  if constexpr (reach_of<Group> == span::lanes) {
    const auto lanes = detail::lanes_of(group);
    const Word inclusive = detail::scan_lanes(lanes, w, op);
    return {detail::scan_value<Kind, Op>(lanes, w, inclusive),
            Kind::total ? detail::from_lane(lanes, inclusive, detail::last_lane(lanes)) : w};
  } else if constexpr (reach_of<Group> == span::warps) {
    return detail::scan_warps<Kind>(group, w, op, given, site);
  } else {
    return across_blocks::scan<Kind, Group>(w, op, given, site);
  }
}

/// What one thread brings to a collective: its group, its value packed as a word, and the operator
/// on such words.
template <class Group, class T, class Op>
struct contribution {
  static_assert((require_value<T>(),
                 ::cuda::std::is_array_v<T> || ::cuda::std::is_copy_assignable_v<T>),
                "warpline: a value to combine must be assignable, so it has no const member");
  using low = lower<T, Op>;

  WARPLINE_DEVICE static Group members(const Group& group) { return group; }
  WARPLINE_DEVICE static auto pack(const T& x) { return low::pack(x); }
  WARPLINE_DEVICE static auto pack(const Group&, const T& x) { return pack(x); }
  WARPLINE_DEVICE static auto op(const Op& given) { return low::op(given); }
  WARPLINE_DEVICE static T unpack(const typename low::word& w) { return low::unpack(w); }
};

template <class Group, class T, class Op>
struct contribution<first_n_group<Group>, T, Op> {
  using low = typename contribution<Group, T, Op>::low;
  using optional = optional_lowering<T, Op>;
  using word = typename optional::word;

  WARPLINE_DEVICE static Group members(const first_n_group<Group>& some) { return some.group; }
  WARPLINE_DEVICE static word pack(const T& x, bool present = true) {
    return optional::pack_if(x, present);
  }
  WARPLINE_DEVICE static word pack(const first_n_group<Group>& some, const T& x) {
    return pack(x, static_cast<int64_t>(some.group.thread_rank()) < some.count);
  }
  WARPLINE_DEVICE static auto op(const Op& given) { return optional::op(given); }
  WARPLINE_DEVICE static T unpack(const word& w) { return optional::unpack(w); }
};

}  // namespace detail
WARPLINE_END

// Collectives are objects, so that argument-dependent lookup never finds cg::reduce beside them.
#ifdef __CUDA_ARCH__
#define WARPLINE_FUNCTION_OBJECT [[maybe_unused]] static constexpr __device__
#else
#define WARPLINE_FUNCTION_OBJECT inline constexpr
#endif
