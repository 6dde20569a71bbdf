// What the kernels share that read an array once, a tile to a block, and pass a total from each
// tile to the next.
//
// Tile i belongs to block i. A look-back therefore counts on a grid's blocks starting in the order
// of their numbers, as CUB's does.
#pragma once

#include <algorithm>

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels {
namespace detail {

inline constexpr size_t l2_share = 11;  // Prefetches run ahead by L2's size divided by this.

/// How many tiles ahead of its own a block prefetches.
inline int64_t tiles_ahead(size_t tile_bytes) {
  return static_cast<int64_t>(wl::facts().l2 / l2_share / tile_bytes);
}

/// For the launch bounds of a kernel for long arrays: the blocks that an SM has threads for, and on
/// an H100 shared memory.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
inline constexpr int long_blocks = 4;
#else
inline constexpr int long_blocks = 6;
#endif

/// What holds a short array in its registers. Only a grid needs scratch, and a kernel to clear it.
enum class holder : unsigned char { block, cluster, grid };

inline constexpr int cluster_blocks = 8;  // The most that every GPU with clusters allows.

/// A look-back over at most so many tiles takes one trip to L2, and not two.
inline constexpr int few_tiles = 32;

/// The most threads in a block.
template <holder Holder>
inline constexpr int most_threads = Holder == holder::grid ? 256 : 512;

template <holder Holder>
inline constexpr int least_blocks = Holder == holder::grid ? 4 : 1;

/// The bytes of registers that an element takes. A member of 1 or 2 bytes takes a whole register.
template <class T>
inline constexpr int held_bytes = alignof(T) < 4 ? 4 * sizeof(T) / alignof(T) : sizeof(T);

/// A thread holds 32 bytes in a block, 64 in a cluster and 128 in a grid.
template <class T, holder Holder>
inline constexpr int items_per_thread =
    (::std::max)((32 << static_cast<int>(Holder)) / held_bytes<T>, 1);

template <class T, holder Holder>
inline constexpr int block_capacity = most_threads<Holder> * items_per_thread<T, Holder>;

/// The first of the elements that the caller's warp holds.
template <int Items>
__device__ __forceinline__ int first_of_warp() {
  return static_cast<int>((blockIdx.x * blockDim.x) + (threadIdx.x / 32 * 32)) * Items;
}

/// The frame of a kernel for a short array, which is launched as a dependent one. It prefetches the
/// `count` elements at `held`, which the caller's warp will load, and waits for the previous
/// kernel. Then it calls `body(before)`, in which every thread calls `before(total of its warp)`
/// once, and gets the sum of the totals of all earlier warps.
template <holder Holder, class T, class Total, class Body>
__device__ __forceinline__ void pass_totals(const T* held, int count, wl::look_back<Total> chain,
                                            Body body) {
  constexpr wl::plus add;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const unsigned lane = warp.thread_rank();
  const auto start = [] {
    wl::wait_for_previous_kernel();
    wl::allow_next_kernel();
  };
  // L2 sees every write, so a prefetch cannot leave stale what the previous kernel still writes.
  constexpr int apart = 64 / sizeof(T);  // What one prefetch brings.
#pragma unroll
  for (int round = 0; round < items_per_thread<T, Holder>; round += apart) {
    const int at = (32 * round) + (static_cast<int>(lane) * apart);
    if (at < (::min)(count, 32 * items_per_thread<T, Holder>)) wl::prefetch(held + at);
  }
  if constexpr (Holder == holder::cluster) {
    __shared__ wl::cluster_scratch<Total> scratch;
    const auto cluster = wl::this_cluster();
    auto opened = scratch.open(cluster);
    start();
    body([&](Total total) {
      return wl::exclusive_scan(cluster, lane == 31 ? total : 0, 0, add, opened);
    });
  } else {
    __shared__ Total totals[most_threads<Holder> / 32];
    start();
    body([&](Total total) {
      if (lane == 0) totals[warp.meta_group_rank()] = total;
      __syncthreads();  // Every warp reads the totals of the others.
      const Total in_block =
          wl::reduce(warp, lane < warp.meta_group_rank() ? totals[lane] : 0, add);
      if constexpr (Holder == holder::block) {
        return in_block;
      } else {
        __shared__ Total before_block;
        if (warp.meta_group_rank() == warp.meta_group_size() - 1) {
          const Total found = chain.exclusive(warp, blockIdx.x, add(in_block, total), 0, add);
          if (lane == 0) before_block = found;
        }
        __syncthreads();  // Every warp must see what the last one found.
        return add(before_block, in_block);
      }
    });
  }
}

/// Unlike a memset, it lets the next kernel start at once.
template <class Word>
__global__ void clear(Word* words, int64_t count) {
  wl::allow_next_kernel();
  wl::wait_for_previous_kernel();
  const int64_t at = (int64_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (at < count) words[at] = 0;
}

/// The scratch and the launches for `count` elements of `T`. Each tile publishes at most a `Total`.
template <class T, class Total>
class single_pass {
 public:
  /// `long_tile` is the size of a tile of the kernel for long arrays.
  single_pass(int64_t count, int long_tile) : count_(count), long_tile_(long_tile) {
    wl::require(count >= 0 && wl::ceil_div(count, long_tile) <= 0x7fffffff, "count is ", count,
                "; it must be 0 to ", int64_t{0x7fffffff} * long_tile);
  }

  /// It never falls as the count grows, and is the same on every GPU.
  size_t scratch_bytes() const {
    if (count_ <= block_capacity<T, holder::block>) return 0;
    const int least_tile = (::std::min)(block_capacity<T, holder::grid>, long_tile_);
    return wl::look_back<Total>::bytes(few_tiles + (count_ / least_tile));
  }

  /// Launches the first of three kernels built on `pass_totals` that can hold the array. Their
  /// last parameter is the scratch.
  template <class Kernel, class... Arguments>
  void launch_short(Kernel by_block, Kernel by_cluster, Kernel by_grid, void* scratch,
                    cudaStream_t stream, const Arguments&... arguments) const {
    const auto launch = [&](const wl::config& how, Kernel kernel) {
      wl::launch(how, kernel, arguments..., scratch);
    };
    if (count_ <= block_capacity<T, holder::block>)
      return launch(spread<holder::block>(1, stream), by_block);
    if (count_ <= cluster_blocks * block_capacity<T, holder::cluster> &&
        wl::facts(by_cluster).arch >= 90) {
      // A block of fewer than 128 threads costs more to start than it saves.
      const int64_t blocks =
          (::std::min<int64_t>)(wl::ceil_div(count_, 128 * items_per_thread<T, holder::cluster>),
                                cluster_blocks);
      const auto how =
          spread<holder::cluster>(blocks, stream).cluster(static_cast<unsigned>(blocks));
      if (wl::can_launch(how, by_cluster)) return launch(how, by_cluster);
    }
    const int64_t tiles =
        (::std::max<int64_t>)(wl::ceil_div(count_, block_capacity<T, holder::grid>), few_tiles);
    clear_chain(wl::config(stream).dependent(), scratch, tiles);
    launch(spread<holder::grid>(tiles, stream), by_grid);
  }

  /// Launches the kernel for long arrays, whose last parameters are how far it prefetches and its
  /// look-back. It may read its input at once, but must wait for the previous kernel before it
  /// touches the look-back.
  template <class Kernel, class... Arguments>
  void launch_long(Kernel kernel, int threads, void* scratch, cudaStream_t stream,
                   const Arguments&... arguments) const {
    const int64_t tiles = wl::ceil_div(count_, long_tile_);
    clear_chain(wl::config(stream), scratch, tiles);
    wl::launch(wl::config(stream).grid(tiles).block(threads).dependent(), kernel, arguments...,
               detail::tiles_ahead(long_tile_ * sizeof(T)), wl::look_back<Total>(scratch));
  }

 private:
  /// The fewest warps with which `blocks` blocks hold the array.
  template <holder Holder>
  wl::config spread(int64_t blocks, cudaStream_t stream) const {
    const int64_t warps = wl::ceil_div(count_, blocks * 32 * items_per_thread<T, Holder>);
    return wl::config(stream).grid(blocks).block(static_cast<unsigned>(32 * warps)).dependent();
  }

  static void clear_chain(wl::config how, void* scratch, int64_t tiles) {
    const auto words = static_cast<int64_t>(wl::look_back<Total>::bytes(tiles) / sizeof(uint64_t));
    wl::launch(how.grid(wl::ceil_div(words, 256)).block(256), clear<uint64_t>,
               static_cast<uint64_t*>(scratch), words);
  }

  int64_t count_;
  int long_tile_;
};

}  // namespace detail
}  // namespace kernels
WARPLINE_END
