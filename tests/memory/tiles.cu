// Seeded random loads and stores of tiles, against a copy made element by element on the host.
#include "support/test.cuh"

namespace {

using Tiles = gpu_test;
using roles = wl::roles<wl::producer<1>, wl::consumer<3>>;

template <class Tile>
struct job {
  wl::coord<Tile::rank> at;
  int64_t limit;
};

/// Element `i` of a tile and its halo, counted row by row.
template <class Tile, int Halo>
struct box {
  __host__ __device__ static constexpr int size() {
    int n = 1;
    for (int d = 0; d < Tile::rank; ++d) n *= Tile::extent(d) + (2 * Halo);
    return n;
  }

  __host__ __device__ static wl::coord<Tile::rank> place(int i) {
    wl::coord<Tile::rank> c;
    for (int d = Tile::rank - 1; d >= 0; --d) {
      c[d] = (i % (Tile::extent(d) + (2 * Halo))) - Halo;
      i /= Tile::extent(d) + (2 * Halo);
    }
    return c;
  }

  template <size_t... D>
  __device__ static auto& element(Tile& tile, int i, std::index_sequence<D...>) {
    const auto c = place(i);
    return tile(c[D]...);
  }
  __device__ static auto& element(Tile& tile, int i) {
    return element(tile, i, std::make_index_sequence<Tile::rank>{});
  }
};

/// A source or sink is either the kernel's parameter, or one that `describe` has set on the device.
template <class Array>
__device__ const Array& array_of(const Array* parameter) {
  return *parameter;
}
template <class Array>
__device__ const Array& array_of(wl::on_device<Array>* const* parameter) {
  return (*parameter)->get();
}

template <class Array, class Pointer, size_t Rank>
__global__ void describe(wl::on_device<Array>* array, Pointer data,
                         cuda::std::array<int64_t, Rank> extents,
                         cuda::std::array<int64_t, Rank - 1> strides) {
  array->set(data, extents, strides);
}

/// Makes a kernel's parameter. On the device, every seed reuses one address.
template <bool OnDevice, class Array>
class described {
 public:
  using parameter = std::conditional_t<OnDevice, wl::on_device<Array>*, Array>;

  template <class Pointer, class Make>
  parameter operator()(Pointer data, const wl::shape<Array::rank>& shape, Make make) const {
    if constexpr (OnDevice) {
      cuda::std::array<int64_t, Array::rank> extents{};
      cuda::std::array<int64_t, Array::rank - 1> strides{};
      std::copy(shape.extents.begin(), shape.extents.end(), extents.begin());
      std::copy(shape.strides.begin(), shape.strides.end(), strides.begin());
      run(blocks(1, 1), describe<Array, Pointer, Array::rank>, room_.data(), data, extents,
          strides);
      return room_.data();
    } else {
      return make(data, shape);
    }
  }

 private:
  wl::buffer<wl::on_device<Array>> room_{OnDevice ? 1U : 0U};
};

/// The ring comes after an 8-byte member, and the kernel has static shared memory besides.
template <int Stages, class Tile>
struct storage {
  double before;
  wl::pipeline<Stages, roles, Tile> ring;
};

template <int Stages, int Halo, class Source, class Tile>
__global__ void load_tiles(const __grid_constant__ Source given, const job<Tile>* jobs, int count,
                           typename Tile::value_type* out) {
  __shared__ int odd[3];
  poisoned(odd);
  poisoned(wl::dynamic_shared<storage<Stages, Tile>>())
      .ring.run(
          [&](auto& p) {
            const auto& in = array_of(&given);
            for (int j = 0; j < count; ++j) {
              jitter(j);
              if (j % 3 == 0) {
                p.load(in, jobs[j].at,
                       {wl::cache_hint::evict_first(), wl::row_limit{jobs[j].limit}});
              } else {
                p.load(in, jobs[j].at);
              }
            }
          },
          [&](auto& c) {
            int j = 0;
            for (auto& stage : c.stages()) {
              jitter(j + 1000);
              using all = box<Tile, Halo>;
              wl::for_each(c.team(), all::size(), [&](int i) {
                out[(j * all::size()) + i] = all::element(stage.tile(), i);
              });
              ++j;
            }
          });
}

template <bool Add, int Stages, class Sink, class Tile>
__global__ void store_tiles(const __grid_constant__ Sink given, const job<Tile>* jobs, int count,
                            const typename Tile::value_type* in) {
  const auto block = cg::this_thread_block();
  const auto& out = array_of(&given);
  auto writer = poisoned(wl::dynamic_shared<wl::store_ring<Stages, Tile>>()).open(block);
  for (int j = 0; j < count; ++j) {
    Tile& tile = writer.acquire();
    jitter(j);
    wl::for_each(block, Tile::size,
                 [&](int i) { box<Tile, 0>::element(tile, i) = in[(j * Tile::size) + i]; });
    const wl::row_limit limit{j % 3 == 0 ? jobs[j].limit : INT64_MAX};
    if constexpr (Add) {
      writer.add(out, jobs[j].at, limit);
    } else {
      if (j % 3 == 1) {
        writer.store(out, jobs[j].at, j % 2 == 0 ? wl::cache_hint{} : wl::cache_hint::evict_last());
      } else {
        writer.store(out, jobs[j].at, {wl::cache_hint::evict_first(), limit});
      }
      wl::wait_stores(block);  // Tiles overlap, and the later one must win.
    }
  }
}

/// A random array with gaps between its rows, and random places in and around it.
template <class Tile>
struct scene {
  using T = typename Tile::value_type;
  static constexpr int rank = Tile::rank;
  wl::shape<rank> shape;
  int64_t offset;
  int64_t span;
  std::vector<job<Tile>> jobs;

  scene(unsigned seed, bool unaligned, bool negative) {
    std::mt19937 engine(seed);
    const auto draw = [&](int64_t low, int64_t high) {
      return std::uniform_int_distribution<int64_t>(low, high)(engine);
    };
    const int64_t per_vector = 16 / sizeof(T);
    const int64_t grain = unaligned && seed % 3 != 0 ? 1 : per_vector;
    offset = grain * draw(0, 5);
    span = 1;
    for (int d = rank - 1; d >= 0; --d) {
      shape.extents[d] = draw(1, 3 * Tile::extent(d));
      if (d < rank - 1) span = shape.strides[d] = wl::ceil_div(span + draw(0, 9), grain) * grain;
      span *= shape.extents[d];
    }
    span += offset + 64;
    jobs.resize(12);
    for (job<Tile>& j : jobs) {
      for (int d = 0; d < rank; ++d)
        j.at[d] = draw(negative ? -Tile::extent(d) / 2 : 0, shape.extents[d] * 2 / 3);
      if (!unaligned || draw(0, 1) == 0) j.at[rank - 1] -= j.at[rank - 1] % per_vector;
      j.limit = draw(0, shape.extents[std::max(rank - 2, 0)] + 2);
    }
    jobs.back().at[0] =
        shape.extents[0] + (rank == 1 ? (16 - (shape.extents[0] % 16)) : 3);  // Wholly outside.
  }

  /// Where in the array an element of job j lies, or -1.
  int64_t index(size_t j, wl::coord<rank> within, bool limited) const {
    int64_t at = offset;
    for (int d = 0; d < rank; ++d) {
      const int64_t c = jobs[j].at[d] + within[d];
      if (c < 0 || c >= shape.extents[d] ||
          (limited && d == std::max(rank - 2, 0) && c >= jobs[j].limit))
        return -1;
      at += d == rank - 1 ? c : c * shape.strides[d];
    }
    return at;
  }
};

template <bool OnDevice, int Stages, class Tile, int Halo = 0, class... Options>
void expect_loads_from() {
  const described<OnDevice, wl::source<Tile, Options...>> source;
  using T = typename Tile::value_type;
  using all = box<Tile, Halo>;
  for (unsigned seed = 0; seed < (light() ? 2 : 6); ++seed) {
    const scene<Tile> s(seed, wl::detail::is_one_of<wl::any_alignment, Options...>, true);
    const auto data = random_bits<T>(s.span, seed);
    std::vector<T> want;
    for (size_t j = 0; j < s.jobs.size(); ++j) {
      for (int i = 0; i < all::size(); ++i) {
        const int64_t at = s.index(j, all::place(i), j % 3 == 0);
        want.push_back(at < 0 ? T{} : data[at]);
      }
    }
    const wl::buffer<T> in(data);
    const wl::buffer<job<Tile>> jobs(s.jobs);
    const wl::buffer<T> out(random_bits<T>(want.size(), 99));
    run(blocks(1, roles::threads).shared<storage<Stages, Tile>>(),
        load_tiles<Stages, Halo, typename decltype(source)::parameter, Tile>,
        source(in.data() + s.offset, s.shape,
               [](auto... given) { return wl::make_source<Tile, Options...>(given...); }),
        jobs.data(), static_cast<int>(s.jobs.size()), out.data());
    ASSERT_TRUE(same_elements(out.to_host(), want))
        << "seed " << seed << ", rank " << Tile::rank << ", " << all::size() << " elements a tile";
  }
}

template <int Stages, class Tile, int Halo = 0, class... Options>
void expect_loads() {
  expect_loads_from<false, Stages, Tile, Halo, Options...>();
}

template <bool OnDevice, bool Add, int Stages, class Tile, class... Options>
void expect_stores_to() {
  const described<OnDevice, wl::sink<Tile, Options...>> sink;
  using T = typename Tile::value_type;
  const auto values = [](size_t count, unsigned seed) {
    if constexpr (Add) {
      std::vector<T> small;
      for (const int n : random_ints(count, 1, 9, seed)) small.push_back(wl::convert<T>(n));
      return small;
    } else {
      return random_bits<T>(count, seed);
    }
  };
  for (unsigned seed = 0; seed < (light() ? 2 : 6); ++seed) {
    const scene<Tile> s(seed, wl::detail::is_one_of<wl::any_alignment, Options...>, false);
    const auto tiles = values(s.jobs.size() * Tile::size, seed);
    auto want = values(s.span, seed + 50);
    const wl::buffer<T> out(want);
    for (size_t i = 0; i < tiles.size(); ++i) {
      const int64_t at =
          s.index(i / Tile::size, box<Tile, 0>::place(i % Tile::size), i / Tile::size % 3 == 0);
      if (at < 0) continue;
      if constexpr (Add) {
        want[at] = wl::convert<T>(wl::convert<double>(want[at]) + wl::convert<double>(tiles[i]));
      } else {
        want[at] = tiles[i];
      }
    }
    const wl::buffer<T> in(tiles);
    const wl::buffer<job<Tile>> jobs(s.jobs);
    run(blocks(1, 100).shared<wl::store_ring<Stages, Tile>>(),
        store_tiles<Add, Stages, typename decltype(sink)::parameter, Tile>,
        sink(out.data() + s.offset, s.shape,
             [](auto... given) { return wl::make_sink<Tile, Options...>(given...); }),
        jobs.data(), static_cast<int>(s.jobs.size()), in.data());
    ASSERT_TRUE(same_elements(out.to_host(), want))
        << "seed " << seed << ", rank " << Tile::rank << ", " << Tile::size << " elements a tile";
  }
}

template <bool Add, int Stages, class Tile, class... Options>
void expect_stores() {
  expect_stores_to<false, Add, Stages, Tile, Options...>();
}

TEST_F(Tiles, LoadsOfEveryRankAndElementSize) {
  expect_loads<1, wl::tile<float, 1024>>();
  expect_loads<2, wl::tile<uint8_t, 5, 48>>();
  expect_loads<3, wl::tile<__half, 3, 4, 16>>();
  expect_loads<4, wl::tile<double, 2, 3, 2, 6>>();
  expect_loads<5, wl::tile<uint4, 2, 2, 3, 2, 3>>();
}

TEST_F(Tiles, SwizzledLoadsIndexAlikeOnEveryPath) {
  expect_loads<2, wl::swizzled_tile<float, 32, 16, 16>>();
  expect_loads<3, wl::swizzled_tile<uint16_t, 64, 2, 8, 32>>();
  expect_loads<2, wl::swizzled_tile<uint16_t, 128, 24, 128>>();
  expect_loads<2, wl::swizzled_tile<uint16_t, 128, 24, 128>, 0, wl::via_cp_async>();
  expect_loads<2, wl::tile<float, 9, 300>, 0, wl::through_l1>();
}

TEST_F(Tiles, HalosReachOneElementPastEverySide) {
  expect_loads<2, wl::halo_tile<float, 1, 6, 32>, 1>();
  expect_loads<3, wl::halo_tile<uint16_t, 9, 64>, 9>();
}

TEST_F(Tiles, LoadsAtAnyAlignment) {
  expect_loads<2, wl::tile<uint8_t, 256>, 0, wl::any_alignment>();
  expect_loads<3, wl::swizzled_tile<__half, 128, 8, 64>, 0, wl::any_alignment>();
  expect_loads<2, wl::halo_tile<float, 1, 3, 5, 8>, 1, wl::any_alignment>();
  expect_loads<2, wl::halo_tile<double, 1, 8, 8, 32>, 1, wl::any_alignment, wl::via_cp_async>();
  expect_loads<2, wl::swizzled_tile<float, 64, 3, 8, 48>, 0, wl::any_alignment>();
}

TEST_F(Tiles, StoresDropWhatLiesPastTheEdgeOrARowLimit) {
  expect_stores<false, 2, wl::tile<float, 256>>();
  expect_stores<false, 1, wl::tile<uint8_t, 5, 48>>();
  expect_stores<false, 3, wl::swizzled_tile<uint16_t, 128, 16, 128>>();
  expect_stores<false, 2, wl::swizzled_tile<float, 64, 2, 4, 16>, wl::via_cp_async>();
  expect_stores<false, 2, wl::tile<uint4, 2, 2, 3, 2, 3>>();
  expect_stores<false, 2, wl::tile<uint16_t, 7, 24>, wl::any_alignment>();
}

TEST_F(Tiles, ReducingStores) {
  expect_stores<true, 2, wl::tile<float, 8, 16>>();
  expect_stores<true, 1, wl::tile<__nv_bfloat16, 64>>();
  expect_stores<true, 3, wl::swizzled_tile<__half, 32, 8, 16>>();
  expect_stores<true, 2, wl::tile<int64_t, 3, 4, 4>, wl::any_alignment>();
  expect_stores<true, 2, wl::tile<int, 128>>();
}

TEST_F(Tiles, ASourceThatTheDeviceDescribes) {
  expect_loads_from<true, 2, wl::tile<float, 1024>>();
  expect_loads_from<true, 2, wl::swizzled_tile<__half, 128, 24, 128>>();
  expect_loads_from<true, 3, wl::swizzled_tile<uint8_t, 32, 2, 8, 64>>();
  expect_loads_from<true, 2, wl::halo_tile<double, 1, 3, 5, 8>, 1, wl::any_alignment>();
  expect_loads_from<true, 2, wl::tile<uint4, 2, 2, 3, 2, 3>>();
}

TEST_F(Tiles, ASinkThatTheDeviceDescribes) {
  expect_stores_to<true, false, 2, wl::swizzled_tile<uint16_t, 64, 16, 64>>();
  expect_stores_to<true, true, 2, wl::tile<float, 8, 16>>();
  expect_stores_to<true, true, 2, wl::tile<__nv_bfloat16, 8, 16>>();
  expect_stores_to<true, true, 2, wl::tile<__half, 8, 16>>();
  expect_stores_to<true, true, 2, wl::tile<int64_t, 3, 4, 4>, wl::any_alignment>();
}

using sheet = wl::tile<int, 8, 16>;

/// Each block sums every matrix in turn, and sets its one source anew for each.
__global__ void sum_matrices(wl::on_device<wl::source<sheet>>* sources, const int* data,
                             const int2* matrices, int count, int* sums) {
  const auto block = cg::this_thread_block();
  auto& own = sources[blockIdx.x];
  for (int m = 0; m < count; ++m) {
    const int2 matrix = matrices[(m + blockIdx.x) % count];
    if (block.thread_rank() == block.num_threads() - 1)
      own.set(matrix.y == 0 ? nullptr : data + (16 * matrix.x), matrix.y, 15, 16);
    block.sync();
    const auto& in = own.get();
    int sum = 0;
    wl::dynamic_shared<wl::multistage<2, sheet>>().run(
        block, in.tiles() + 1, [&](auto& slot, int64_t i) { slot.load(in, {8 * i, 0}); },
        [&](const sheet& t, int64_t) {
          wl::for_each(block, sheet::size, [&](int i) { sum += t.data()[i]; });
        });
    wl::atomic_add(block, sums + ((m + blockIdx.x) % count), sum);
  }
}

TEST_F(Tiles, AKernelSetsItsOwnSourceAgainAndAgain) {
  const int count = light() ? 4 : 200;
  const int grid = light() ? 2 : 300;
  const auto data = random_ints(16 * 1100, 1, 99);
  const auto firsts = random_ints(count, 0, 1000);
  const auto heights = random_ints(count, 1, 40, 2);
  std::vector<int2> matrices(count);
  std::vector<int> want(count);
  for (int m = 0; m < count; ++m) {
    matrices[m] = {firsts[m], m % 4 == 0 ? 0 : heights[m]};
    for (int i = 0; i < 16 * matrices[m].y; ++i)
      want[m] += i % 16 < 15 ? grid * data[(16 * firsts[m]) + i] : 0;
  }
  const wl::buffer<wl::on_device<wl::source<sheet>>> sources(grid);
  const wl::buffer<int> in(data);
  const wl::buffer<int2> places(matrices);
  const wl::buffer<int> sums(count);
  run(blocks(grid, 64).shared<wl::multistage<2, sheet>>(), sum_matrices, sources.data(), in.data(),
      places.data(), count, sums.data());
  EXPECT_EQ(sums.to_host(), want);
}

}  // namespace
