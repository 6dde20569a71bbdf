// Stages that are filled in pieces: rows of a tile, elements of an array, and gathered rows.
#include "support/test.cuh"

namespace {

using Pages = gpu_test;
using roles = wl::roles<wl::producer<1>, wl::consumer<2>>;

template <class Group, class Tile>
__device__ void write_out(const Group& group, const Tile& t, typename Tile::value_type* out) {
  wl::for_each(group, Tile::size,
               [&](int i) { out[i] = t(i / Tile::extent(1), i % Tile::extent(1)); });
}

/// One load: of which page, into which rows, and how many of them are read.
struct piece {
  int page;
  int first;
  int64_t valid;
};

/// The cache is [page][token][head][column], and a load takes head 1 of 3.
constexpr int heads = 3;
constexpr int cached_pages = 9;
constexpr int stages_filled = 7;

template <class Tile>
struct operands {
  Tile first;
  Tile more[2];
};

template <class Tile, class Source, class Slot>
__device__ void load_pieces(Slot& slot, const Source& in, const piece* pieces, int each) {
  constexpr int page_rows = Source::tile_type::extent(1);
  for (int t = 0; t < 3; ++t) {
    for (int j = 0; j < each; ++j) {
      const piece p = pieces[(t * each) + j];
      const auto range = wl::rows<page_rows>(p.first, p.valid);
      if (t == 0) {
        slot.load(&operands<Tile>::first, range, in, {p.page, 0, 1, 0});
      } else {
        slot.load(slot->more[t - 1], range, in, {p.page, 0, 1, 0});
      }
    }
  }
}

template <class Tile, class Source, bool Ring>
__global__ void read_pages(const __grid_constant__ Source in, const piece* pieces, int each,
                           typename Tile::value_type* out) {
  const auto write_stage = [&](const auto& group, const operands<Tile>& s, int i) {
    jitter(i);
    for (int t = 0; t < 3; ++t)
      write_out(group, t == 0 ? s.first : s.more[t - 1], out + (((3 * i) + t) * Tile::size));
  };
  if constexpr (Ring) {
    poisoned(wl::dynamic_shared<wl::pipeline<2, roles, operands<Tile>>>())
        .run(
            [&](auto& p) {
              for (int i = 0; i < stages_filled; ++i) {
                auto slot = p.acquire();
                load_pieces<Tile>(slot, in, pieces + (3 * i * each), each);
              }
            },
            [&](auto& c) {
              for (int i = 0; i < stages_filled; ++i) {
                const auto stage = c.next();
                write_stage(c.team(), stage.tile(), i);
              }
            });
  } else {
    const auto block = cg::this_thread_block();
    poisoned(wl::dynamic_shared<wl::multistage<2, operands<Tile>>>())
        .run(
            block, stages_filled, wl::in_parts<2>{},
            [&](auto& slot, int i) { load_pieces<Tile>(slot, in, pieces + (3 * i * each), each); },
            [&](const operands<Tile>& s, int i, int part) {
              if (part == 0) write_stage(block, s, i);
            });
  }
}

/// Pages fill each tile from row `skipped` on. Some are missing, some lie past the cache, and some
/// are cut short.
template <bool Ring, class T, int Swizzle, int Rows, int PageRows, int Columns, class... Options>
void expect_pages(int skipped = 0) {
  using tile = wl::basic_tile<T, Swizzle, 0, Rows, Columns>;
  using page_tile = wl::basic_tile<T, Swizzle, 0, 1, PageRows, 1, Columns>;
  using memory = std::conditional_t<Ring, wl::pipeline<2, roles, operands<tile>>,
                                    wl::multistage<2, operands<tile>>>;
  const int each = (Rows - skipped) / PageRows;
  const auto data = random_bits<T>(cached_pages * PageRows * heads * Columns, Rows);
  const auto pages = random_ints(3 * stages_filled * each, -1, cached_pages, Columns);
  const auto lengths = random_ints(pages.size(), -PageRows / 2, 2 * PageRows, PageRows);
  std::vector<piece> pieces;
  for (size_t i = 0; i < pages.size(); ++i) {
    const int64_t valid = i % 7 == 6 ? int64_t{1} << 40 : lengths[i];
    pieces.push_back({valid <= 0 ? INT32_MAX : pages[i],
                      skipped + (static_cast<int>(i) % each * PageRows), valid});
  }
  for (int j = 0; j < each; ++j)  // The first tile has whole pages, and the last two are missing.
    pieces[j] = {j, pieces[j].first, j + 2 < each ? PageRows : 0};

  const wl::buffer<T> cache(data);
  const wl::buffer<piece> table(pieces);
  const wl::buffer<T> out(3 * stages_filled * tile::size);
  run(blocks(1, Ring ? roles::threads : 45).template shared<memory>(),
      read_pages<tile, wl::source<page_tile, Options...>, Ring>,
      wl::make_source<page_tile, Options...>(
          cache.data(), wl::shape<4>::packed({cached_pages, PageRows, heads, Columns})),
      table.data(), each, out.data());
  const auto got = out.to_host();
  for (size_t i = 0; i < pieces.size(); ++i) {
    const piece p = pieces[i];
    std::vector<T> want(PageRows * Columns);
    for (int r = 0; r < PageRows && r < p.valid && p.page >= 0 && p.page < cached_pages; ++r)
      std::copy_n(&data[((((p.page * PageRows) + r) * heads) + 1) * Columns], Columns,
                  &want[r * Columns]);
    const auto first = got.begin() + (i / each * tile::size) + (p.first * Columns);
    ASSERT_TRUE(same_elements({first, first + want.size()}, want))
        << "page " << p.page << " at row " << p.first << ", " << p.valid << " valid, swizzle "
        << Swizzle;
  }
}

TEST_F(Pages, FourFillOneSwizzledTileAndMissingOnesAreZeros) {
  expect_pages<true, __half, 128, 64, 16, 128>();
  expect_pages<false, __half, 128, 64, 16, 128>();
  expect_pages<true, uint16_t, 128, 32, 8, 64, wl::via_cp_async>();
}

TEST_F(Pages, StartAtAnyRow) {
  for (const int skipped : {0, 3, 4}) {
    expect_pages<true, __half, 128, 64, 16, 128>(skipped);
    expect_pages<true, float, 32, 32, 8, 16>(skipped);
    expect_pages<false, uint8_t, 0, 23, 5, 48>(skipped);
  }
}

/// Rows 8 to 15 are two planes of four, of which `valid` rows are read.
__global__ void read_planes(const __grid_constant__ wl::source<wl::tile<float, 2, 4, 16>> in,
                            int valid, float* out) {
  using plain = wl::tile<float, 16, 16>;
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  poisoned(wl::dynamic_shared<wl::multistage<1, plain>>())
      .run(
          warp, 1,
          [&](auto& slot, int) {
            slot.load(wl::rows<8>(0), in, {0, 0, 0}, wl::row_limit{3});
            slot.load(wl::rows<8>(8, valid), in, {0, 0, 0});
          },
          [&](const plain& t, int) { write_out(warp, t, out); });
}

TEST_F(Pages, ValidRowsAreCountedAcrossDimensions) {
  const auto data = random_floats(128, 1, 2);
  const wl::buffer<float> in(data);
  const wl::buffer<float> out(256);
  for (int valid = 0; valid <= 8; ++valid) {
    run(blocks(1, 32).shared<wl::multistage<1, wl::tile<float, 16, 16>>>(), read_planes,
        wl::make_source<wl::tile<float, 2, 4, 16>>(in.data(), wl::shape<3>::packed({2, 4, 16})),
        valid, out.data());
    std::vector<float> want(256);
    for (int i = 0; i < 128; ++i) {
      want[i] = i / 16 % 4 < 3 ? data[i] : 0;
      want[128 + i] = i / 16 < valid ? data[i] : 0;
    }
    ASSERT_EQ(out.to_host(), want) << valid;
  }
}

using shared_page = wl::swizzled_tile<float, 128, 16, 32>;
using shared_pages = wl::swizzled_tile<float, 128, 48, 32>;
using shared_cache = wl::on_device<wl::source<shared_page, wl::multicast<2>>>;
using pair_ring = wl::pipeline<2, roles, shared_pages, wl::multicast<2>>;

__global__ void describe_cache(shared_cache* cache, const float* data) {
  cache->set(data, 16 * cached_pages, 32, 32);
}

__global__ void share_pages(const shared_cache* cache, const piece* pieces, float* out) {
  poisoned(wl::dynamic_shared<pair_ring>())
      .run(
          [&](auto& p) {
            const auto& in = cache->get();
            for (int i = 0; i < stages_filled; ++i) {
              auto slot = p.acquire();
              for (int j = 3 * i; j < 3 * (i + 1); ++j)
                slot.load(wl::rows<16>(pieces[j].first, pieces[j].valid), in,
                          {16 * pieces[j].page, 0});
            }
          },
          [&](auto& c) {
            out += blockIdx.x * stages_filled * shared_pages::size;
            for (auto& stage : c.stages()) {
              write_out(c.team(), stage.tile(), out);
              out += shared_pages::size;
            }
          });
}

TEST_F(Pages, AClusterSharesPagesOfACacheThatTheDeviceDescribed) {
  const auto data = random_floats(cached_pages * shared_page::size, 1, 2);
  const auto pages = random_ints(3 * stages_filled, 0, cached_pages - 1);
  constexpr int lengths[] = {16, 0, 16, 5, 16};
  std::vector<piece> pieces;
  std::vector<float> want(2 * pages.size() * shared_page::size);
  for (size_t i = 0; i < pages.size(); ++i) {
    pieces.push_back({pages[i], static_cast<int>(i % 3 * 16), lengths[i % 5]});
    for (const size_t at : {i, pages.size() + i})
      std::copy_n(&data[pages[i] * shared_page::size], lengths[i % 5] * 32,
                  &want[at * shared_page::size]);
  }
  const wl::buffer<float> in(data);
  const wl::buffer<piece> table(pieces);
  const wl::buffer<shared_cache> cache(1);
  const wl::buffer<float> out(want.size());
  run(blocks(1, 1), describe_cache, cache.data(), in.data());
  run(wl::config().grid(2).cluster(compiled_arch() < 90 ? 1 : 2).shared<pair_ring>(), share_pages,
      cache.data(), table.data(), out.data());
  EXPECT_TRUE(same_elements(out.to_host(), want));
}

using strip = wl::swizzled_tile<float, 64, 16, 16>;
struct strips {
  strip at[3];
};

__global__ void fill_an_array(const __grid_constant__ wl::source<strip> in, const float* rows,
                              float* out) {
  poisoned(wl::dynamic_shared<wl::pipeline<2, roles, strips>>())
      .run(
          [&](auto& p) {
            wl::cursor next(in, {0, 0});
            for (int i = 0; i < 4; ++i) {
              auto slot = p.acquire();
              slot.load(slot->at[i % 3], in, {0, 16 * i});
              slot.load(slot->at[(i + 1) % 3], next);
              slot.gather(slot->at[(i + 2) % 3], [&](int r) { return rows + (64 * r) + (16 * i); });
            }
          },
          [&](auto& c) {
            for (auto& stage : c.stages()) {
              for (const strip& t : stage->at) {
                write_out(c.team(), t, out);
                out += strip::size;
              }
            }
          });
}

TEST_F(Pages, EveryKindOfLoadFillsAnElementOfAnArray) {
  const auto data = random_floats(16 * 64, 1, 2);
  const wl::buffer<float> in(data);
  const wl::buffer<float> out(12 * strip::size);
  run(wl::config().shared<wl::pipeline<2, roles, strips>>(), fill_an_array,
      wl::make_source<strip>(in.data(), 16, 64, 64), in.data(), out.data());
  std::vector<float> want(out.size());
  for (size_t i = 0; i < want.size(); ++i)
    want[i] = data[(i / 16 % 16 * 64) + (i / strip::size / 3 * 16) + (i % 16)];
  EXPECT_EQ(out.to_host(), want);
}

enum class gatherer : unsigned char { block, octet, some_lanes, team };

template <class Tile, gatherer Who>
__global__ void gather_counting(const float* table, const int* rows, int* asked, float* out) {
  auto& loop = poisoned(wl::dynamic_shared<wl::multistage<1, Tile>>());
  const auto gather = [&](const auto& group) {
    loop.run(
        group, 1,
        [&](auto& slot, int) {
          slot.gather([&](int r) {
            atomicAdd(asked + r, 1);
            return rows[r] < 0 ? nullptr : table + (rows[r] * Tile::extent(1));
          });
        },
        [&](const Tile& t, int) { write_out(group, t, out); });
  };
  const auto block = cg::this_thread_block();
  if constexpr (Who == gatherer::block) {
    gather(block);
  } else if constexpr (Who == gatherer::team) {
    gather(wl::block_team<3>());
  } else if constexpr (Who == gatherer::octet) {
    const auto octet = cg::tiled_partition<8>(block);
    if (octet.meta_group_rank() == 2) gather(octet);
  } else {
    const bool picked = threadIdx.x % 3 == 1;
    const auto lanes = cg::binary_partition(cg::tiled_partition<32>(block), picked);
    if (picked) gather(lanes);
  }
}

template <class Tile, gatherer Who>
void expect_one_lookup_a_row(int threads) {
  constexpr size_t width = Tile::extent(1);
  const auto data = random_floats(20 * width, 1, 2);
  const auto rows = random_ints(Tile::extent(0), -3, 19, threads);
  std::vector<float> want(Tile::size);
  for (size_t i = 0; i < want.size(); ++i)
    want[i] = rows[i / width] < 0 ? 0 : data[(rows[i / width] * width) + (i % width)];
  const wl::buffer<float> table(data);
  const wl::buffer<int> device_rows(rows);
  const wl::buffer<int> asked(rows.size());
  const wl::buffer<float> out(want.size());
  run(blocks(1, threads).shared<wl::multistage<1, Tile>>(), gather_counting<Tile, Who>,
      table.data(), device_rows.data(), asked.data(), out.data());
  EXPECT_EQ(out.to_host(), want) << threads << " threads";
  EXPECT_EQ(asked.to_host(), std::vector<int>(rows.size(), 1)) << threads << " threads";
}

TEST_F(Pages, AGatherLooksEachRowUpOnce) {
  using swizzled = wl::swizzled_tile<float, 128, 72, 64>;
  for (const int threads : {1, 31, 33, 100, 1024}) {
    expect_one_lookup_a_row<swizzled, gatherer::block>(threads);
    expect_one_lookup_a_row<wl::tile<float, 7, 12>, gatherer::block>(threads);
  }
  expect_one_lookup_a_row<wl::tile<float, 130, 4>, gatherer::team>(96);
  expect_one_lookup_a_row<wl::tile<float, 9, 68>, gatherer::team>(96);
  expect_one_lookup_a_row<swizzled, gatherer::octet>(32);
  expect_one_lookup_a_row<wl::tile<float, 37, 20>, gatherer::some_lanes>(32);
}

}  // namespace
