// Uses every public name and member as the manual describes it, and pins the types of the results.
// It is compiled and never run. Add to it; a change that needs an edit here breaks users' code.
#include <cuda/std/mdspan>
#include <ostream>
#include <type_traits>

#include <warpline/warpline.cuh>

#include "primitive_signatures.cuh"
#include "primitive_types.cuh"

namespace wl = warpline;
namespace cg = cooperative_groups;

static_assert(WARPLINE_VERSION_MAJOR + WARPLINE_VERSION_MINOR + WARPLINE_VERSION_PATCH > 0);

/// Compiles only if every value is a `Want`.
template <class Want, class... Got>
__host__ __device__ void is(const Got&...) {
  static_assert((std::is_same_v<Want, Got> && ...));
}

template <class A, class B>
constexpr bool same = std::is_same_v<A, B>;

// Groups

using halves = wl::partition<4, 2>;
static_assert(same<halves, wl::basic_partition<1, 4, 2>>);
static_assert(halves::threads == 192 && halves::next_barrier == 3);
static_assert(same<halves::team<1>, wl::team<2, 4, 2, 1>>);
static_assert(halves::team<1>::warps == 2 && halves::team<1>::threads == 64);
static_assert(halves::team<1>::holds(5) && halves::team<1>::num_threads() == 64);
static_assert(wl::ceil_div(7, 2) == 4);

__global__ void groups() {
  halves::run([](auto team) { team.sync(); });
  halves::run([](halves::team<0>) {}, [](halves::team<1>) {});
  const wl::team<4, 0, 1> team = wl::block_team<4>();
  is<unsigned>(team.thread_rank(), team.warp_rank(), team.num_threads());
  is<int>(wl::team<1, 0, 1, 4>(threadIdx.x / 32).index());
  wl::for_each(team, int64_t{9}, [](auto i) { is<int64_t>(i); });

  const wl::cluster cluster = wl::this_cluster();
  is<unsigned>(cluster.num_blocks(), cluster.block_rank());
  is<unsigned>(cluster.num_threads(), cluster.thread_rank());
  cluster.arrive();
  cluster.wait();
  cluster.sync();
}

// Collectives

__global__ void operators(float x, int n) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  is<float>(wl::plus{}(x, x), wl::minimum{}(x, x), wl::maximum{}(x, x));
  is<float>(wl::minimum_number{}(x, x), wl::maximum_number{}(x, x));
  is<int>(wl::bit_and{}(n, n), wl::bit_or{}(n, n), wl::bit_xor{}(n, n));
  const wl::indexed<float, int> item = wl::indexed{x, n};
  is<float>(wl::reduce(warp, item, wl::arg_minimum{}).value);
  is<int>(wl::reduce(warp, item, wl::arg_maximum{}).index);
  is<cuda::std::array<int, 2>>(
      wl::reduce(warp, cuda::std::array{n, n}, wl::elementwise(wl::plus{})));
  is<int>(wl::reduce(warp, n, wl::commutative([](int a, int b) { return a * b; })));
  static_assert(wl::plus::commutative);

  const auto state = wl::online_softmax{}(wl::softmax_state{}, wl::softmax_state::of(x));
  const auto both = wl::welford{}(wl::moments<>{}, wl::moments<float>::of(x));
  is<float>(state.log_sum_exp());
  is<float>(state.max, state.sum, both.count, both.mean, both.squares, both.variance());
  is<float>(wl::fast_exp(x), wl::fast_exp2(x), wl::convert<float>(wl::convert<__half>(x)));
}

__global__ void several_at_once(float x, int n, const __half* values) {
  const auto block = cg::this_thread_block();
  const wl::several op{wl::plus{}, wl::maximum{}};
  wl::several<float, int> own = op(wl::several{x, n}, wl::several<float, int>{});
  wl::get<1>(own) = n;
  const auto [sum, top] = wl::reduce(block, own, op);
  is<float>(sum, wl::get<0>(wl::exclusive_scan(block, own, {0, 0}, op)));
  is<int>(top);

  const auto state = wl::reduce(block, wl::attention_state<4>::of(x, values), wl::online_softmax{});
  is<float>(state.max, state.sum, state.log_sum_exp());
  is<cuda::std::array<float, 4>>(state.weighted, state.output());
  is<bool>(wl::attention_state<4>{}.empty());
}

template <class Group, class... Scratch>
__device__ void collectives(const Group& group, int n, Scratch&... scratch) {
  is<int>(wl::reduce(group, n, wl::plus{}, scratch...),
          wl::reduce(wl::first_n(group, 5), n, wl::plus{}, scratch...),
          wl::inclusive_scan(group, n, wl::plus{}, scratch...),
          wl::exclusive_scan(group, n, 0, wl::plus{}, scratch...),
          wl::broadcast(group, n, 1, scratch...));
  is<wl::scan_result<int>>(wl::inclusive_scan_with_total(group, n, wl::plus{}, scratch...),
                           wl::exclusive_scan_with_total(group, n, 0, wl::plus{}, scratch...));
}

__global__ void up_to_a_block(int n) {
  __shared__ wl::scratch<int> scratch;
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  collectives(warp, n);
  collectives(cg::coalesced_threads(), n);
  collectives(wl::block_team<4>(), n);
  collectives(block, n, scratch);
  const wl::scan_result<int> rank = wl::rank_among_true(block, n > 0);
  is<int>(rank.value, rank.total, wl::count(block, true));
  is<int>(wl::broadcast(block, n), wl::shuffle(warp, n, 3));
  is<bool>(wl::any(block, true), wl::all(block, true));
  is<cg::coalesced_group>(wl::match(warp, n));
}

__global__ void segments(int n) {
  __shared__ wl::scratch<int> scratch;
  const auto block = cg::this_thread_block();
  const auto warp = cg::tiled_partition<32>(block);
  is<bool>(wl::segment_starts(warp, n));
  is<wl::items<int, 2>>(wl::segment_numbers<2>(block, &n, 0, 0));
  is<wl::items<int64_t, 2, wl::striped>>(
      wl::segment_numbers<2, wl::striped>(warp, &n, int64_t{0}, 0));
  is<int>(wl::segmented_reduce(warp, n, n > 0, wl::plus{}),
          wl::segmented_inclusive_scan(wl::first_n(block, 5), n, n > 0, wl::plus{}),
          wl::segmented_exclusive_scan(warp, n, n > 0, 0, wl::plus{}));
  const wl::items<int, 2> x{{n, n}};
  const wl::items<bool, 2> starts = wl::segment_starts(block, x, scratch);
  is<wl::items<int, 2>>(wl::segmented_reduce(block, x, starts, wl::plus{}, scratch),
                        wl::segmented_inclusive_scan(block, x, starts, wl::plus{}, scratch),
                        wl::segmented_exclusive_scan(block, x, starts, 0, wl::plus{}, scratch));
}

__global__ void across_blocks(int n, wl::grid_scratch<int>* global, void* memory) {
  __shared__ wl::cluster_scratch<int> shared;
  wl::cluster_scratch<int>::handle in_cluster = shared.open(wl::this_cluster());
  collectives(wl::this_cluster(), n, in_cluster);
  wl::grid_scratch<int>::handle in_grid = global->open(cg::this_grid());
  collectives(cg::this_grid(), n, in_grid);
  in_grid.sync();
  is<cuda::std::optional<int>>(global->reduce_to_last_block(n, wl::plus{}));

  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  const wl::look_back<int> chain(memory);
  is<size_t>(wl::look_back<int>::bytes(100));
  is<unsigned>(chain.next_tile(warp));
  is<int>(chain.exclusive(warp, 1, n, 0, wl::plus{}));
}

__global__ void atomics(int* counter, float* at, __half* halves_at) {
  const auto block = cg::this_thread_block();
  is<int>(wl::atomic_increment(counter), wl::atomic_reserve(block, counter, 2));
  is<float>(wl::atomic_min(at, 1), wl::atomic_max(at, 1));
  is<float>(wl::atomic_update(at, [](float old) { return 2 * old; }));
  wl::atomic_add(block, at, 1);
  wl::atomic_min(block, at, 1);
  wl::atomic_max(block, at, 1);
  wl::atomic_add_keyed(at, 1);
  wl::atomic_add_packed(halves_at, halves_at + 8, 3);
}

// Barriers

struct shared_state {
  wl::grid_barrier barrier;
  wl::mutex<wl::scope::device> mutex;
  wl::flag<wl::scope::system> flag;
};

__global__ void barriers(shared_state* state) {
  const auto block = cg::this_thread_block();
  __shared__ wl::barrier bar;
  bar.init(block);
  bar.init(block, 32);
  const wl::barrier::token token = bar.arrive();
  wl::phase phase = wl::phase::before_first();
  bar.wait(token);
  bar.wait(phase);
  is<bool>(bar.try_wait(token), bar.try_wait(phase));
  bar.arrive_and_wait();
  bar.arrive_and_drop();
  bar.destroy(block);
  wl::named_barrier<1, 64>::arrive();
  wl::named_barrier<1, 64>::sync();

  wl::grid_barrier::handle all = state->barrier.open(cg::this_grid());
  all.arrive();
  all.wait();
  all.sync();

  __shared__ wl::mutex<wl::scope::block> mutex;
  mutex.init(block);
  mutex.lock();
  mutex.unlock();
  mutex.with_lock([] {});
  const wl::lock_guard alone(mutex);
  const wl::lock_guard shared(block, state->mutex);
  is<wl::lock_guard<wl::scope::block>>(alone);
  is<wl::lock_guard<wl::scope::device, cg::thread_block>>(shared);

  __shared__ wl::flag<wl::scope::cluster> flag;
  flag.init(block);
  flag.publish();
  flag.publish(2);
  flag.await();
  flag.await(2);
  is<bool>(flag.try_await(), flag.try_await(2));
  state->flag.publish(block, 1);
  state->flag.await(block, 1);

  __shared__ int inbox;
  const wl::peers peers(wl::this_cluster());
  peers.at(0, inbox) = 1;
  peers.send(0, inbox, 2, bar);
  peers.wait(bar, phase);

  wl::allow_next_kernel();
  wl::wait_for_previous_kernel();
}

// Copies and tiles

using tile = wl::tile<float, 8, 32>;
using line = wl::tile<float, 256>;
using matrix = wl::swizzled_tile<__half, 128, 64, 64>;
static_assert(same<tile, wl::basic_tile<float, 0, 0, 8, 32>>);
static_assert(same<matrix, wl::basic_tile<__half, 128, 0, 64, 64>>);
static_assert(same<wl::halo_tile<float, 1, 8, 32>, wl::basic_tile<float, 0, 1, 8, 32>>);
static_assert(same<tile::value_type, float> && tile::rank == 2 && tile::extent(1) == 32);
static_assert(tile::size == 256 && tile::vectors == 64);
static_assert(wl::dynamic_shared_bytes<tile> >= sizeof(tile));
static_assert(same<wl::coord<1>::index, int64_t> && same<wl::coord<2>::index, int>);
static_assert(wl::coord<2>{3, 4}[1] == 4);
static_assert(same<wl::vec<float>, wl::vec<float, 4>> && wl::vec<float>::size == 4);
static_assert(same<wl::source<tile>::tile_type, tile> && wl::source<tile>::rank == 2);
static_assert(same<wl::sink<tile>::value_type, float>);

__global__ void copies(float* data) {
  __shared__ float buffer[64];
  __shared__ wl::barrier bar;
  const auto block = cg::this_thread_block();
  const wl::copy_count count{int64_t{9}, 64};
  is<int>(count.valid, count.total);
  wl::copy_async(block, buffer, data, count);
  wl::copy_async<wl::width<4>, wl::through_l1>(block, buffer, data, 64);
  wl::copy_async<wl::via_cp_async>(block, buffer, data, {9, 64}, bar);
  wl::copy_async(block, buffer, data, 64, bar, wl::cache_hint::evict_first());
  wl::commit_copies();
  wl::wait_copies<1>(block);
  wl::wait_copies(block);

  is<float>(wl::load(data, wl::cache_hint::evict_normal(0.5F)));
  wl::store(data, 1, wl::cache_hint::evict_last());
  wl::prefetch(data);
  wl::prefetch(block, data, 64);
}

__global__ void rows(float* data) {
  using part = wl::row_part<float, 2>;
  static_assert(part::size == 8 && part::per_vector == 4);
  const auto block = cg::this_thread_block();
  part x = wl::load_row<2>(block, data, 100, 0);
  is<part>(wl::load_row<2>(block, data, 100, 0, {}), wl::load_row<2>(x.share, data, 0),
           wl::load_row<2>(x.share, data, 0, {}), part{});
  is<int>(x.share.first, x.share.stride, x.share.length, x.column(0), wl::row_skew(data));
  is<bool>(x.holds(0), x.holds_vector(0), x.holds_all());
  is<float>(x[0], x.as_float(0));
  x.share = wl::row_share{0, 4, 8};
  x.set(0, 1);
  x.assign([](int i) { return i; });
  wl::store_row(data, x);
  wl::store_row(data, x, wl::cache_hint{});
}

__global__ void converted_rows(const __half* in, int8_t* out) {
  using part = wl::row_part<float, 2>;
  const auto block = cg::this_thread_block();
  const wl::whole_vectors whole{96};
  const part x = wl::load_row_as<float, 2>(block, in, whole.length, 0);
  is<part>(wl::load_row_as<float, 2>(block, in, whole, 0, {}),
           wl::load_row_as<float, 2>(x.share, out, 0),
           wl::load_row_as<float, 2>(x.share, in, 0, {}));
  is<wl::row_part<int8_t, 1>>(wl::load_row<1>(block, out, whole, 0));
  is<bool>(x.share.whole);
  is<int8_t>(wl::round_to<int8_t>(x[0]));
  wl::store_row(out, x);
}

__global__ void tiles(const __grid_constant__ wl::source<tile> in,
                      const __grid_constant__ wl::sink<tile> out, wl::work_queue* queue) {
  const auto block = cg::this_thread_block();
  tile& t = wl::dynamic_shared<tile>();
  t(0, 0) = *t.data();
  t.vector(1) = t.vector_at(0, 4);
  wl::vec<float> v{1, 2, 3, 4};
  v[0] = v.elements[1];
  is<float*>(v.begin(), v.end());
  wl::coord<2> at{0, 0};
  at[0] = 8;

  is<int64_t>(in.extent(0), in.tiles(0), out.tiles());
  wl::prefetch_maps(in, out);
  wl::store_async(block, out, at, t);
  wl::store_async(block, out, at, t, wl::cache_hint{});
  wl::add_async(block, out, at, t);
  wl::add_async(block, out, at, t, wl::cache_hint{});
  wl::wait_stores_read<1>(block);
  wl::wait_stores_read(block);
  wl::wait_stores(block);

  __shared__ wl::store_ring<2, tile> ring;
  wl::store_ring<2, tile>::writer<cg::thread_block> writer = ring.open(block);
  is<tile>(writer.acquire());
  writer.store(out, at);
  writer.store(out, at, wl::cache_hint{});
  writer.add(out, at);
  writer.add(out, at, wl::cache_hint{});

  const wl::tile_range<tile> mine = wl::tiles_of_block(in);
  is<int64_t>(mine.size(), wl::tiles_of_cluster(out, 0).size());
  for (auto next : mine) is<wl::coord<2>>(next, wl::tile_at(in, 3));
  wl::work_queue::range<cg::thread_block> items = queue->items(block, 9);
  for (auto item : items) is<unsigned>(item);
  static_assert(wl::banded_tiles<8, 32>::count(9, 33) == 4);
  const wl::banded_tiles<8, 32, 2> bands(100, 100);
  is<bool>(bands.has(0));
  is<wl::coord<2>>(bands[0]);
}

// Pipelines

struct pair {
  tile a;
  int payload;
};

__global__ void loops(const __grid_constant__ wl::source<tile> in,
                      const __grid_constant__ wl::source<tile, wl::via_cp_async> plain) {
  const auto block = cg::this_thread_block();
  __shared__ wl::multistage<2, tile> loop;
  __shared__ wl::multistage<2, pair, wl::via_cp_async> pairs;
  loop.run(block, in, [](tile&, wl::coord<2>) {});
  wl::cursor<tile> next(in, {0, 0});
  loop.run(
      block, 3, [&](wl::slot<cg::thread_block, tile>& slot, int) { slot.load(next); },
      [](tile&, int) {});
  wl::cursor walk(plain, {0, 0});
  pairs.run(
      block, 3, wl::in_parts<2>{}, [&](auto& slot, int) { slot.load(&pair::a, walk); },
      [](pair&, int, int) {});
}

using roles = wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<2>>>;
using ring = wl::pipeline<2, roles, tile>;
static_assert(same<roles, wl::basic_roles<1, wl::producer<1>, wl::consumer<4, wl::teams<2>>>>);
static_assert(roles::count == 2 && roles::threads == 288 && roles::next_barrier == 3);
static_assert(same<ring::producer_team, roles::team<0>> &&
              same<ring::consumer_team, roles::team<1>>);
static_assert(
    wl::roles<wl::producer<1, wl::registers<24>>, wl::consumer<4, wl::registers<240>>>::threads ==
    256);

__global__ void one_ring(const __grid_constant__ wl::source<tile> in, const float* data) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        is<ring::producer_team>(p.team());
        p.load(in, {0, 0});
        p.load(in, {0, 0}, wl::cache_hint{});
        p.load(in, {0, 0}, {wl::cache_hint{}, wl::row_limit{3}});
        is<int64_t>(wl::row_limit{3}.end);
        p.load_all(in);
        p.load_all(in, wl::cache_hint{});
        ring::slot slot = p.acquire();
        slot.load(in, {0, 0}, wl::row_limit{3});
        slot.copy(slot.tile().data(), data, 8);
        slot.copy(slot.tile().data(), data, {8, 16}, wl::cache_hint{});
        slot.gather([&](int) { return data; });
        slot.gather([&](int) { return data; }, wl::cache_hint{});
      },
      [&](ring::consumer& c) {
        is<ring::consumer_team>(c.team());
        is<bool>(c.more());
        ring::stage held;
        held = c.next();
        is<tile>(held.tile());
        held.release();
        c.drop();
        c.drop(2);
        for (ring::stage& stage : c.stages(2)) is<float*>(stage->data());
        for (ring::stage& stage : c.stages()) is<tile>(stage.tile());
      });
}

using page = wl::tile<float, 1, 2, tile::extent(1)>;
struct paged {
  tile one, more[2];
};

__global__ void pieces(wl::on_device<wl::source<page>>* pages, wl::on_device<wl::sink<tile>>* out,
                       wl::on_device<wl::source<wl::tile<float, 4>>>* line,
                       const __grid_constant__ wl::source<tile> in, float* data) {
  const auto block = cg::this_thread_block();
  pages->set(data, {3, 2, 64}, {128, 64});
  out->set(data, 6, 64, 64);
  line->set(data, 5);
  const wl::source<page>& cache = pages->get();
  const wl::row_range<2> range = wl::rows<2>(2, 1);
  is<int>(+range.first, +range.valid);
  __shared__ wl::multistage<1, tile> plain;
  plain.run(
      block, 1, [&](auto& slot, int) { slot.load(wl::rows<2>(0), cache, {0, 0, 0}); },
      [&](tile& t, int) {
        wl::store_async(block, out->get(), {0, 0}, t, wl::row_limit{3});
        wl::add_async(block, out->get(), {0, 0}, t, {wl::cache_hint{}, wl::row_limit{3}});
      });
  wl::cursor next(in, {0, 0});
  wl::dynamic_shared<wl::multistage<1, paged>>().run(
      block, 1,
      [&](auto& slot, int) {
        slot.load(&paged::one, range, cache, {0, 0, 0}, wl::cache_hint{});
        slot.load(slot->more[0], range, cache, {0, 0, 0});
        slot.load(slot->more[0], in, {0, 0});
        slot.load(slot->more[1], next);
        slot.gather(slot->more[1], [&](int) { return data; });
      },
      [](paged&, int) {});
}

__global__ void carrying() {
  using square = wl::warp_fragment<16, 16>;
  __shared__ wl::swizzled_tile<__half, 32, 16, 16> both;
  wl::carried_accumulator<square, __half> sum(wl::block_team<1>());
  sum.add(both, both);
  is<square>(sum.wait());
}

template <int Stages>
using ring_of = wl::pipeline<Stages, roles, tile>;

inline void fitting(float* data) {
  static_assert(wl::stages_that_fit<ring_of, 2>(1 << 20) == 2);
  const wl::shared_limit limit(size_t{99} * 1024);
  wl::with_most_stages<ring_of>([](auto stages) { wl::config().shared<ring_of<stages>>(); });
  is<int>(wl::with_most_stages<ring_of, 4, 0>([](auto stages) { return stages(); }));
  is<wl::source<tile>>(wl::make_source<tile>(cuda::std::mdspan(data, 6, 64)));
  is<wl::sink<tile>>(wl::make_sink<tile>(cuda::std::mdspan(data, 6, 64)));
}

using pair_ring =
    wl::pipeline<2, roles, pair, wl::filled_by<0>, wl::read_by<1>, wl::multicast<2>, wl::in_turns>;
static_assert(same<wl::turns<roles>, wl::turns<roles, 1>>);
static_assert(same<wl::rotation<roles>, wl::rotation<roles, 1, roles::next_barrier>>);
static_assert(wl::rotation<roles>::next_barrier == 5);

__global__ void several_parts(const __grid_constant__ wl::source<tile, wl::multicast<2>> in,
                              const float* data) {
  __shared__ pair_ring pairs;
  __shared__ wl::turns<roles> turns;
  __shared__ wl::rotation<roles> rotation;
  using turn_type = wl::turns<roles>::member;
  using rotation_type = wl::rotation<roles>::member;
  wl::together(pairs, turns, rotation)
      .run(
          [&](pair_ring::producer& p) {
            auto slot = p.acquire();
            slot.load(&pair::a, in, {0, 0});
            slot.load(&pair::a, in, {0, 0}, wl::cache_hint{});
            slot.gather(&pair::a, [&](int) { return data; });
            slot->payload = 1;
          },
          [&](pair_ring::consumer& c, turn_type& turn, rotation_type& round) {
            c.take_turn();
            c.pass_turn();
            is<turn_type::team_type>(turn.team());
            turn.take();
            turn.pass();
            turn.leave();
            is<rotation_type::team_type>(round.team());
            round.take();
            round.pass();
          });
}

// Tensor cores

using sums = wl::warpgroup_fragment<64, 64>;
using packed = wl::packed_fragment<__half, sums>;
using part_view = wl::matrix_view<matrix, 16, 32>;
static_assert(same<sums, wl::fragment<4, 64, 64>>);
static_assert(same<wl::warp_fragment<16, 8>, wl::fragment<1, 16, 8>>);
static_assert(sums::warps == 4 && sums::rows == 64 && sums::columns == 64);
static_assert(sums::own_rows == 2 && sums::size == 32);
static_assert(same<sums::per_row, cuda::std::array<float, 2>>);
static_assert(packed::warps == 4 && packed::rows == 64 && packed::columns == 64);
static_assert(same<packed::value_type, __half>);
static_assert(same<part_view::value_type, __half>);
static_assert(part_view::rows == 16 && part_view::columns == 32 && !part_view::is_transposed);

__global__ void products(__half* data) {
  using stage = wl::pipeline<2, roles, matrix>::stage;
  const auto team = wl::block_team<4>();
  matrix& m = wl::dynamic_shared<matrix>();
  is<part_view>(wl::submatrix<16, 32>(m, 8), wl::submatrix<16, 32>(m, 8, 16));
  is<wl::matrix_view<matrix, 32, 16, true>>(wl::transposed(wl::submatrix<16, 32>(m, 0)));
  wl::sync_for_mma(team);

  sums values(team, 1);
  const packed left(team, m);
  wl::mma_order order;
  wl::accumulator<sums> plain(team);
  wl::accumulator<sums, stage> staged(team, order);
  plain.add(m, wl::transposed(m));
  plain.set(left, m);
  plain.add(m, m, wl::no_stage{});
  staged.set(m, m, stage{});
  staged = values;
  is<sums>(plain.wait(), sums(team));

  values.each([&](float& x, wl::cell at) {
    is<int>(at.row, at.column, at.own_row, at.index, values.row(0));
    is<float>(values[at], left[at]);
    x = 0;
  });
  is<sums::per_row>(values.reduce_rows(wl::plus{}),
                    sums::combine_shares(values.reduce_shares(wl::plus{}), wl::plus{}));
  is<wl::warpgroup_fragment<64, 16>>(wl::column_piece<16>(values, 1));
  is<wl::packed_fragment<__half, wl::warpgroup_fragment<64, 16>>>(wl::column_piece<16>(left, 1));
  is<packed>(wl::pack<__half>(values), packed(values), packed(team, data, 60, 50, 56));
  packed(values).repack(values);
  left.store(m);
  left.store(data, 60, 50, 56);
}

// The host

/// `is` for types that device code cannot hold.
template <class Want, class... Got>
void are(const Got&...) {
  static_assert((same<Want, Got> && ...));
}

void errors_and_memory(cudaStream_t stream, float* data) {
  static_assert(std::is_base_of_v<std::runtime_error, wl::error>);
  are<cudaError_t>(wl::error(cudaErrorInvalidValue, "why").code());
  wl::check(cudaSuccess);
  wl::check(cudaSuccess, "what");
  wl::require(true, "pieces ", 1);
  are<bool>(wl::enable_checks(), wl::enable_checks(std::chrono::seconds(1)));
  wl::synchronize();
  wl::synchronize(stream);
  wl::set_synchronization_policy(stream, cudaSyncPolicySpin);
  are<double>(wl::seconds_of([](cudaStream_t) {}), wl::seconds_of([](cudaStream_t) {}, stream));

  const wl::byte_span span = wl::require_array("data", data, 4);
  are<const char*>(span.name);
  are<std::uintptr_t>(span.begin, span.end);
  wl::require_apart(span, wl::require_matrix("data", data, 2, 3, 4),
                    wl::require_scratch(data, 32, 16));

  const wl::buffer<int> zeros(4);
  are<int*>(wl::buffer<int>(std::vector<int>{1}).data());
  are<size_t>(zeros.size(), zeros.bytes());
  are<std::vector<int>>(zeros.to_host());
  are<shared_state*>(wl::workspace<shared_state>().get());
  are<wl::grid_scratch<int>*>(wl::workspace<wl::grid_scratch<int>>().get(),
                              wl::workspace<wl::grid_scratch<int>>(64).get());
}

void arrays(float* data) {
  const wl::shape<2> shape = wl::shape<2>::packed({8, 32});
  are<int64_t>(shape.extents[1], shape.strides[0]);
  are<wl::source<line>>(wl::make_source<line>(data, 100));
  are<wl::source<tile>>(wl::make_source<tile>(data, 8, 30, 32), wl::make_source<tile>(data, shape));
  are<wl::source<tile, wl::any_alignment>>(
      wl::make_source<tile, wl::any_alignment>(data, {{8, 30}, {31}}));
  are<wl::sink<line>>(wl::make_sink<line>(data, 100));
  are<wl::sink<tile>>(wl::make_sink<tile>(data, 8, 30, 32), wl::make_sink<tile>(data, shape));
}

void launches(cudaStream_t stream, std::ostream& out) {
  wl::config how(stream);
  how.stream(stream).grid(1).grid(dim3(1, 2)).block(32).shared(16).shared<ring>().roles<roles>();
  how.fill_device().fill_device(9).fill_evenly(9).fill_evenly(9, 2).carve_out(50).priority(0);
  how.cluster(2).large_cluster().cluster_scheduling(cudaClusterSchedulingPolicySpread);
  how.cooperative().dependent().l2_window(wl::l2_window());
  const wl::launch_shape shape = wl::launch(how, up_to_a_block, 1);
  are<dim3>(shape.grid, wl::prepare(wl::config(), groups).block);
  are<size_t>(shape.shared);
  are<cudaStream_t>(shape.stream);

  const wl::device_facts& gpu = wl::facts();
  are<wl::device_facts>(wl::facts(1), wl::facts("A100"));
  are<std::string>(gpu.name);
  are<int>(gpu.arch, gpu.sms, gpu.threads_per_sm, gpu.blocks_per_sm);
  are<int>(gpu.least_priority, gpu.greatest_priority);
  are<size_t>(gpu.shared_per_sm, gpu.shared_per_block, gpu.shared_reserved);
  are<size_t>(gpu.l2, gpu.max_set_aside, gpu.max_window);
  are<bool>(gpu.cooperative, gpu.mig, gpu.mps, wl::has_wgmma());
  const wl::kernel_facts& kernel = wl::facts(groups);
  are<int>(kernel.arch, kernel.registers, kernel.max_threads);
  are<size_t>(kernel.static_shared);
  are<dim3>(kernel.fixed_cluster);

  constexpr wl::block_resources block{256, 64, 1024, 2};
  static_assert(block.threads == 256 && block.registers == 64);
  static_assert(block.shared == 1024 && block.barriers == 2);
  const wl::occupancy_report report = wl::occupancy(gpu, block);
  are<wl::occupancy_report>(wl::occupancy(how, groups), wl::occupancy(how, groups, 3));
  are<wl::device_facts>(report.device);
  are<wl::block_resources>(report.block);
  are<std::optional<wl::block_resources>>(report.for_one_more);
  are<int>(report.blocks_per_sm, report.warps_per_sm, report.fit_beside(block));
  are<std::vector<wl::resource>>(report.limits);
  are<bool>(report.limited_by(wl::resource::warps));
  out << report << block << wl::resource::registers << wl::resource::shared_memory
      << wl::resource::blocks << wl::resource::barriers;
}

void residency(cudaStream_t stream, cudaGraphNode_t node, const float* data, std::ostream& out) {
  const wl::l2_request request{data, 64, 0.5F, cudaAccessPropertyPersisting,
                               cudaAccessPropertyNormal};
  are<const void*>(request.data);
  are<std::optional<float>>(request.hit_ratio);
  are<cudaAccessProperty>(request.hit, request.miss);
  wl::l2_reservation l2({{data, 64}});
  l2 = wl::l2_reservation(std::vector{request}, wl::no_l2_limit);
  l2.reset();
  const wl::l2_plan plan = l2.plan();
  are<wl::l2_plan>(wl::plan_l2(wl::facts(), {request}), wl::plan_l2(wl::facts(), {request}, 32));
  are<std::string>(plan.shortfall);

  const wl::l2_window window(plan.windows[0]);
  are<size_t>(request.bytes, plan.set_aside, window.bytes());
  are<float>(window.hit_ratio());
  are<cudaAccessPolicyWindow>(window.native());
  const wl::l2_guard guard = l2[0].apply(stream);
  window.apply(node);
  out << l2 << plan;
}

__global__ void queues_of_groups(wl::work_queue* queue, wl::row_share share) {
  const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
  for (auto item : queue->items_per_group(warp, 9)) is<unsigned>(item);
  for (auto item : queue->items_per_group(cg::coalesced_threads(), 9, 0, 2)) is<unsigned>(item);
  const auto [first, stride, length] = share;
  is<int>(first, stride, length, share.run);
}

void launch_queries(cudaStream_t stream) {
  wl::make_source<wl::tile<float, 64>, wl::read_only>(nullptr, 0);
  const wl::device_guard on(0);
  are<bool>(wl::can_launch(wl::config(), queues_of_groups), wl::has_register_budgets());
  are<int64_t>(wl::capacity(wl::config(), queues_of_groups));
  are<int>(wl::sms_of(stream));
}

__global__ void schedules_are_ranges(int64_t* out) {
  const wl::banded_tiles<64, 64> tiles(100, 100);
  for (const wl::coord<2> at : tiles) *out += at[0] + tiles.size();
  for (const wl::coord<2> at : wl::every_nth(tiles, 2, 1)) *out += at[1];
}

size_t scratch_of_a_launcher(void* scratch, cudaStream_t stream) {
  wl::scratch_layout layout;
  const wl::scratch_layout::array<wl::work_queue> queue = layout.add_zeroed<wl::work_queue>();
  const size_t offset = layout.add<float>(100).offset;
  const wl::byte_span span = layout.require(queue.in(scratch), layout.bytes());
  layout.clear(scratch, stream);
  return span.end + offset;
}

// Items

__global__ void items_of_a_group(const float* in, int64_t count, float* out, int* starts) {
  const auto block = cg::this_thread_block();
  __shared__ wl::items_scratch<float, 4, 256> scratch;
  using floats = wl::items<float, 4>;
  using strided = wl::items<float, 4, wl::striped>;
  using ranks = wl::items<int, 4>;
  static_assert(same<floats, wl::items<float, 4, wl::blocked>> && floats::size == 4 &&
                same<floats::value_type, float> && same<floats::arrangement, wl::blocked>);
  floats x{{1, 2, 3, 4}};
  x.keep_first(count);
  for (float& each : x) each += x[0] + x.elements[1];
  is<int>(x.count(block), floats::position(block, 1));
  is<bool>(x.holds(block, 1));
  const auto element = [&](int position) { return in[position]; };
  is<floats>(wl::make_items<4>(block, count, element), wl::make_items<4>(block, element));
  is<strided>(wl::make_items<4, wl::striped>(block, count, element));
  is<floats>(wl::load_items<4>(block, in), wl::load_items<4>(block, in, count),
             wl::load_items<4>(block, in, count, 1), wl::inclusive_scan(block, x, wl::plus{}),
             wl::exclusive_scan(block, x, 0, wl::plus{}));
  is<wl::items<float, 4, wl::warp_striped>>(wl::load_items<4, wl::warp_striped>(block, in));
  is<wl::scan_result<floats, float>>(wl::exclusive_scan_with_total(block, x, 0, wl::plus{}));
  is<float>(wl::reduce(block, x, wl::maximum{}));

  const auto votes = x.map([](float v) { return v > 0; });
  is<wl::scan_result<ranks, int>>(wl::rank_among_true(block, votes));
  is<int>(wl::count(block, votes));
  is<bool>(wl::any(block, votes), wl::all(block, votes));
  ranks places = wl::rank_by_digit<4>(block, x.map([](float v) { return wl::radix_key(v); }));
  places.limit = x.limit;
  is<ranks>(wl::rank_by_digit<4>(block, places, starts),
            wl::rank_by_digit<4>(block, places, nullptr, scratch));
  is<floats>(wl::scatter(block, x, places));
  is<strided>(wl::exchange<wl::striped>(block, x), wl::exchange<wl::striped>(block, x, scratch),
              wl::scatter<wl::striped>(block, x, places, scratch));

  wl::sort(block, x);
  wl::sort(block, x[0], [](float a, float b) { return a < b; });
  wl::stable_sort(block, x, places, wl::descending{}, scratch);
  is<bool>(wl::ascending{}(1, 2), wl::descending{}(1, 2));
  const auto best = wl::top_k<2>(block, x);
  is<wl::indexed<float>>(best[0], wl::top_k<1>(wl::this_cluster(), x[0], wl::ascending{})[0]);
  is<int>(best.count(), +best.size);
  wl::store_items(block, out, x);
}

// Fragments in memory and across teams, split sums, and sharing that the launch chooses

using matrix_part = wl::swizzled_tile<__half, 128, 64, 64>;
using sums_of_a_team = wl::warpgroup_fragment<64, 64>;
using split_tile = wl::split_k<64, 64>;

__global__ void parts_of_a_product(const __grid_constant__ wl::source<matrix_part, wl::sliced> in,
                                   split_tile split, const int* ends, float* out) {
  using two = wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<2>>>;
  struct memory {
    wl::pipeline<2, two, matrix_part, wl::sliced> ring;
    wl::store_ring<1, matrix_part> stores;
    wl::tile<float, 64, 64> floats;
    wl::column_scratch<sums_of_a_team, 2> columns;
    wl::row_scratch<sums_of_a_team, 2> rows;
    wl::fragment_scratch<sums_of_a_team, 2> elements;
    split_tile::sums sums;
  };
  auto& shared = wl::dynamic_shared<memory>();
  const wl::step_range steps = split.steps(9);
  shared.ring.run(
      2,
      [&](auto& producer) {
        wl::cursor next(in, {steps.first, 64 * steps.count});
        wl::prefetch(producer.team(), in, {0, 0});
        if (next.is_multicast()) producer.acquire().load(next, wl::cache_hint::evict_unchanged());
      },
      [&](auto& consumer) {
        const auto team = consumer.team();
        const auto all = wl::all_teams<two>();
        auto f = wl::load_fragment<sums_of_a_team>(team, out, 64, 64, 64);
        f = wl::reduce_fragments(all, f, wl::plus{}, shared.elements);
        const wl::per_column<64> down = wl::reduce_columns(all, f, wl::plus{}, shared.columns);
        const auto across = wl::reduce_rows(all, f, wl::plus{}, shared.rows);
        f.each([&](float& x, wl::cell at) { x = wl::fast_tanh(down[at] + across[at.own_row]); });
        wl::store_fragment(shared.floats, 0, 0, f);
        wl::store_transposed(shared.floats, 0, 0, f);
        wl::store_fragment(out, 64, 64, 64, wl::load_fragment<sums_of_a_team>(team, shared.floats));
        wl::store_transposed(out, 64, 64, 64, f);
        shared.stores.open(team).close();
      });
  const wl::warp_fragment<64, 64> own(wl::block_team<1>());
  const split_tile::meeting meeting = split.meet(shared.sums, 64);
  meeting.put(0, 0, own);
  meeting.put_transposed(0, 0, own);
  meeting.finish(
      [&](int row, int column, wl::vec<float> totals) { out[row + column] = totals[0]; });
  meeting.finish_in_pairs(
      [&](int, int, wl::vec<float> left, wl::vec<float> right) { *out = left[0] + right[0]; });
  const wl::batched_tiles<64, 64, 2> batch(2, 100, 100);
  for (const wl::matrix_tile at : batch) out[at.matrix + at.row + batch.size()] = 0;
  for (const wl::matrix_tile at : wl::grouped_tiles<64, 64>(ends, 2, 100, 100))
    out[at.column + at.row_end] = 0;
}

int64_t launch_of_those(__half* data, split_tile::sums* scratch, unsigned* arrivals) {
  const wl::slicing cut{2, 1, 64};
  const auto shape = wl::shape<2>::packed({cut.rows, cut.blocks * cut.apart * int64_t{64}});
  wl::make_sink<matrix_part, wl::sliced>(data, shape, 8);
  wl::launch(wl::config(), parts_of_a_product,
             wl::make_source<matrix_part, wl::sliced>(data, shape, cut),
             split_tile(scratch, arrivals), nullptr, nullptr);
  return wl::batched_tiles<64, 64>::count(2, 100, 100) +
         wl::grouped_tiles<64, 64>::most(2, 100, 100);
}

// Formats

using bytes = wl::swizzled_tile<int8_t, 128, 64, 128>;
using whole_sums = wl::warpgroup_fragment<64, 64, wl::mma_traits<int8_t, uint8_t>::sum>;
using of_tf32 = wl::mma_traits<wl::tf32>;
static_assert(of_tf32::exists && of_tf32::depth == 8 && !of_tf32::any_order &&
              !of_tf32::has_sparse && !of_tf32::has_narrow_sums);
static_assert(same<whole_sums::value_type, int> && wl::sparse_columns(8) == 4 &&
              wl::pattern_words(16, 64) == 32);

__global__ void in_formats(float* out) {
  __shared__ bytes tile;
  __shared__ wl::pattern_tile<64, 128> pattern;
  const auto team = wl::block_team<4>();
  const wl::pattern_place place = wl::place_in_pattern<int8_t>(1, 4);
  pattern(place.row, place.column) = 4U << place.bit;
  using values = wl::packed_fragment<int8_t, whole_sums>;
  const wl::sparse_operand<values, 4> a = wl::sparse(
      team, values::from_registers(team, [](wl::cell at) { return at.index; }), pattern, 0, 0);
  is<int>(+a.warps, +a.rows, +a.columns);
  wl::promoting_accumulator<sums_of_a_team, wl::no_stage, 64, int> sum(team);
  const auto scale = [&](wl::cell) -> float { return wl::tf32(*wl::as_tf32(out) + 1); };
  sum.add(a, wl::transposed(tile));
  sum.add(a, wl::transposed(tile), scale);
  sum.add(tile, wl::transposed(tile), wl::no_stage{});
  sum.add(tile, wl::transposed(tile), scale, wl::no_stage{});
  wl::store_fragment(out, 64, 64, 64, sum.wait());
}
