// Warps exchange words through shared memory, which has one entry for each warp of the block. A
// warp writes only its own, and a call ends only once its entries have been read. So calls are safe
// back to back, whatever their groups.
#pragma once

#include <warpline/collective/scratch.cuh>

WARPLINE_BEGIN
namespace detail {

/// Stands for "no scratch given": up to a block, the library declares its own.
struct no_scratch {};

template <class Word, int Count, int Use = 0>
WARPLINE_DEVICE Word* shared_words() {
  __shared__ __align__(
      detail::larger(alignof(Word), size_t{16})) unsigned char bytes[Count * sizeof(Word)];
  return reinterpret_cast<Word*>(bytes);
}

/// Words that lie `Stride` bytes apart, one for each warp.
template <class Word, size_t Stride>
struct warp_entries {
  unsigned char* first;
  WARPLINE_DEVICE Word& operator[](unsigned warp) const {
    return *reinterpret_cast<Word*>(first + (warp * Stride));
  }
};

/// An entry of the library's own. The compiler may widen an aligned load, say from 12 bytes to 16.
/// The padding keeps such a load off the next entry, which another warp may be writing.
template <class Word, size_t Offset>
struct alignas(Word) padded_entry {
  unsigned char bytes[detail::round_up(sizeof(Word), sizeof(Word) <= 8 ? 4 : 16)];
};

/// The entries of the warps from `first` on. `Offset` is where the word lies within a `several`,
/// whose fields are exchanged at the same time.
template <class Word, size_t Offset = 0>
WARPLINE_DEVICE auto entries_from(no_scratch, unsigned first) {
  static_assert(max_warps * sizeof(Word) <= size_t{48} * 1024,
                "warpline: over several warps a value has at most 1,536 bytes");
  using entry = padded_entry<Word, Offset>;
  return warp_entries<Word, sizeof(entry)>{
      reinterpret_cast<unsigned char*>(shared_words<entry, max_warps>() + first)};
}

/// The stride is the scratch's and not the word's, since teams may use it for different words.
template <class Word, size_t Offset = 0, class T>
WARPLINE_DEVICE auto entries_from(scratch<T>& given, unsigned first) {
  static_assert(Offset + sizeof(Word) <= entry_bytes<T> && alignof(Word) <= alignof(scratch<T>),
                "warpline: this scratch is too small for the value's type");
  return warp_entries<Word, entry_bytes<T>>{reinterpret_cast<unsigned char*>(&given) +
                                            (first * entry_bytes<T>)+Offset};
}

/// The calling thread's place in a group of warps.
template <class Group>
struct warps_view {
  static constexpr bool fixed = group_traits<Group>::threads > 0;
  unsigned threads;
  unsigned count;  // Warps in the group.
  unsigned rank;
  unsigned warp;
  unsigned first;

  WARPLINE_DEVICE explicit warps_view(const Group& group)
      : threads(group.num_threads()),
        count((threads + warp_size - 1) / warp_size),
        rank(group.thread_rank()),
        warp(rank / warp_size),
        first(group_traits<Group>::first_warp(group)) {}

  /// Whether the last warp is partial.
  WARPLINE_DEVICE bool has_partial_warp() const { return !fixed && threads % warp_size != 0; }

  /// Whether the group has a member `distance` ranks above the caller, in this warp or a later one.
  /// It is always true for a group of fixed size, whose warps are all whole.
  WARPLINE_DEVICE bool has_lane_above(unsigned distance) const {
    return fixed || rank + distance < threads;
  }
};

}  // namespace detail
WARPLINE_END
