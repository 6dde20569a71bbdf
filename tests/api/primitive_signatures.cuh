// The signatures of the primitives, and the overloads that public_names.cu does not call. Add to
// it; a change that needs an edit here breaks users' code.
#pragma once

#include <warpline/warpline.cuh>

#include "pins.cuh"

namespace pins {

namespace wl = warpline;

// Host

using kernel = void (*)(int);
SIGNATURE(bool(const wl::config&, kernel), wl::can_launch<int>);
SIGNATURE(int64_t(const wl::config&, kernel), wl::capacity<int>);
SIGNATURE(int(cudaStream_t), wl::sms_of);

using layout = wl::scratch_layout;
static_assert(same<decltype(&layout::add<int>), layout::array<int> (layout::*)(int64_t)>);
static_assert(same<decltype(&layout::add_zeroed<int>), layout::array<int> (layout::*)(int64_t)>);
static_assert(same<decltype(&layout::bytes), size_t (layout::*)() const>);
static_assert(
    same<decltype(&layout::require), wl::byte_span (layout::*)(const void*, size_t) const>);
static_assert(same<decltype(&layout::clear), void (layout::*)(void*, cudaStream_t) const>);
static_assert(same<decltype(layout::array<int>{}.in(nullptr)), int*>);

template <int Stages>
using bytes_for = char[Stages];
static_assert(wl::stages_that_fit<bytes_for>(1 << 20) == 16);

// Device

SIGNATURE(int64_t(int64_t, int64_t), wl::pattern_words);
SIGNATURE(int64_t(int64_t), wl::sparse_columns);
SIGNATURE(wl::pattern_place(int64_t, int64_t), wl::place_in_pattern<__half>);
SIGNATURE(int64_t(int64_t, int64_t, int64_t), wl::batched_tiles<16, 32>::count);
SIGNATURE(int64_t(int64_t, int64_t, int64_t), wl::grouped_tiles<16, 32>::most);
SIGNATURE(const wl::tf32*(const float*), wl::as_tf32);
static_assert(same<decltype(wl::radix_key(0.F)), unsigned>);

using warp = wl::team<1, 0, 1>;
using whole_sums = wl::warp_fragment<16, 32, int>;
using bytes = wl::packed_fragment<int8_t, whole_sums>;

template <class T>
__device__ T& some();

__device__ inline void results() {
  static_assert(
      same<decltype(wl::reduce_columns(some<whole_sums>(), wl::plus{})), wl::per_column<32, int>>);
  static_assert(same<decltype(wl::load_fragment<whole_sums>(some<warp>(),
                                                            some<wl::tile<int, 32, 32>>(), 16, 0)),
                     whole_sums>);
  static_assert(same<decltype(wl::pack<int8_t>(some<whole_sums>())), bytes>);
  static_assert(same<decltype(some<const bytes>()[some<wl::cell>()]), int>);
  static_assert(same<decltype(some<const wl::items<int, 2>>().begin()), const int*>);
  static_assert(same<decltype(wl::get<1>(some<const wl::several<int, float>>())), const float&>);
  static_assert(same<decltype(some<wl::batched_tiles<16, 32>>().size()), int64_t>);

  using two_roles = wl::roles<wl::consumer<4, wl::teams<2>>, wl::producer<1>>;
  static_assert(decltype(wl::all_teams<two_roles, 0, 15>())::threads == 256);
}

}  // namespace pins
