// Reading a list of option tags, as in `source<tile, any_alignment, multicast<2>>`.
#pragma once

#include <warpline/core/config.cuh>

WARPLINE_BEGIN
namespace detail {

/// N of the first `Tag<N>` among `Options`, or `Default`.
template <template <int> class Tag, int Default, class... Options>
inline constexpr int number_of = Default;
template <template <int> class Tag, int Default, class First, class... Rest>
inline constexpr int number_of<Tag, Default, First, Rest...> = number_of<Tag, Default, Rest...>;
template <template <int> class Tag, int Default, int N, class... Rest>
inline constexpr int number_of<Tag, Default, Tag<N>, Rest...> = N;

}  // namespace detail
WARPLINE_END
