// The ways in which a product can run.
#pragma once

#include <string>

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {

/// The kernels. A `persistent` block takes tile after tile with wgmma. A `split` one takes a part
/// of one tile's K with wgmma, and a `multistage` one does that with `mma.sync`.
enum class kind : unsigned char { persistent, split, multistage };

/// One way to run a product. As an option it forces that way.
struct method {
  kind kernel;              ///< Which kernel runs.
  int rows;                 ///< Of A in a block's tile.
  int columns;              ///< Rows of B in it. Half are the second matrix's in the gated form.
  int parts = 1;            ///< How many blocks share a tile's K.
  bool in_scratch = false;  ///< Whether their sums meet in scratch, and not in a cluster.
  int down = 1;             ///< A cluster's blocks one above another, which read the same B.
  int across = 1;           ///< And side by side, which read the same A.
  bool multicast = false;   ///< Whether those share their loads, or only run close together.
};

/// Such as "split 16 x 64, K in 4 parts".
inline ::std::string to_string(const method& m) {
  constexpr const char* names[] = {"persistent ", "split ", "multistage "};
  ::std::string text = names[static_cast<size_t>(m.kernel) % 3] + ::std::to_string(m.rows) + " x " +
                       ::std::to_string(m.columns);
  if (m.parts != 1) text += ", K in " + ::std::to_string(m.parts) + " parts";
  if (m.in_scratch) text += ", in scratch";
  if (m.down != 1 || m.across != 1)
    text += ", clusters of " + ::std::to_string(m.down) + " x " + ::std::to_string(m.across);
  if (m.multicast) text += ", multicast";
  return text;
}

/// A kernel and the size of its tile, for `among`. A `split` one may leave room for 2
/// `BlocksPerSm`.
template <kind Kernel, int Rows, int Columns, int BlocksPerSm = 1>
struct tile {
  static_assert(BlocksPerSm == 1 || (BlocksPerSm == 2 && Kernel == kind::split),
                "warpline: a tile has 1 block for each SM, or if it is split, 1 or 2");
};

/// Option: only these `tile`s are compiled and chosen from.
template <class... Tiles>
struct among {
  static_assert(sizeof...(Tiles) > 0, "warpline: gemm::among needs a tile");
};

}  // namespace kernels::gemm
WARPLINE_END
