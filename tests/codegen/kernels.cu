// Small kernels, each with what its PTX must hold. check.cmake reads the comments above a kernel:
//   ARCHITECTURES: OPCODE COUNT, ...
// OPCODE is the start of an instruction. A COUNT of 0 forbids it; any other is a minimum.
//
// The counts of fences and barriers are exact for CUDA 13.0, so that taking any one out of the
// library fails here, even where no run on a GPU would notice.
#include <cuda_fp8.h>

#include <warpline/warpline.cuh>

namespace wl = warpline;
namespace cg = cooperative_groups;

namespace {

__device__ auto this_warp() { return cg::tiled_partition<32>(cg::this_thread_block()); }

using tile = wl::tile<float, 32, 64>;
using line = wl::tile<float, 1024>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using budgets = wl::roles<wl::producer<4, wl::registers<24>>,
                          wl::consumer<4, wl::teams<2>, wl::registers<240>>>;

template <class Ring, class Source>
__device__ void load_one(const Source& in, float* out) {
  wl::dynamic_shared<Ring>().run(
      [&](auto& p) { p.load(in, {}); },
      [&](auto& c) { out[threadIdx.x] = c.next()->data()[threadIdx.x]; });
}

}  // namespace

// 80 90a 120: redux.sync.max.s32 1, shfl 0
// 75: shfl.sync.bfly 5, redux 0
extern "C" __global__ void float_max(float* x) {
  x[threadIdx.x] = wl::reduce(this_warp(), x[threadIdx.x], wl::maximum{});
}

// 75 80 90a 120: vote.sync.ballot 1, shfl.sync.up 5, shfl.sync.idx 1, ld.local 0
extern "C" __global__ void segment_sums(float* x, const bool* starts) {
  x[threadIdx.x] =
      wl::segmented_reduce(this_warp(), x[threadIdx.x], starts[threadIdx.x], wl::plus{});
}

// 80 90a 120: redux.sync.add 3, shfl 0
extern "C" __global__ void wide_sum(int64_t* x) {
  x[threadIdx.x] = wl::reduce(this_warp(), x[threadIdx.x], cuda::std::plus<>{});
}

// 80 90a 120: redux.sync 2, shfl 0
extern "C" __global__ void arg_max(wl::indexed<float>* x) {
  x[threadIdx.x] = wl::reduce(this_warp(), x[threadIdx.x], wl::arg_maximum{});
}

// 75 80 90a 120: shfl.sync.bfly 9, shfl.sync.idx 8, ld.local 0
extern "C" __global__ void eight_sums(cuda::std::array<float, 8>* x) {
  x[threadIdx.x] = wl::reduce(this_warp(), x[threadIdx.x], wl::elementwise(wl::plus{}));
}

// 75 80 90a 120: atom.add.acq_rel.gpu.u64 1, st.relaxed.gpu.b128 1, barrier.sync 6
extern "C" __global__ void last_block_float(wl::grid_scratch<float>* scratch, float* x) {
  if (const auto total = scratch->reduce_to_last_block(x[threadIdx.x], wl::plus{})) *x = *total;
}

// 75 80 90a 120: atom.add.acq_rel.gpu.u64 1
extern "C" __global__ void last_block_integer(wl::grid_scratch<int>* scratch, int* x) {
  if (const auto total = scratch->reduce_to_last_block(x[threadIdx.x], wl::plus{})) *x = *total;
}

// 80 90a 120: redux.sync.max 2, barrier.sync 2, ld.local 0
extern "C" __global__ void sum_and_maximum(wl::several<float, float>* x) {
  *x = wl::reduce(cg::this_thread_block(), x[threadIdx.x], wl::several{wl::plus{}, wl::maximum{}});
}

// 75 80 90a 120: red.release.gpu.global.add 1, ld.acquire.gpu.global 1, st.relaxed.gpu.b128 1
// 75 80 90a 120: barrier.sync 6, bar.sync 2
extern "C" __global__ void grid_sum(wl::grid_scratch<double>* scratch, double* x) {
  auto opened = scratch->open(cg::this_grid());
  *x = wl::reduce(cg::this_grid(), x[threadIdx.x], wl::plus{}, opened);
}

// 75 80 90a 120: atom.add.release.gpu 1, ld.acquire.gpu 1, bar.sync 2
extern "C" __global__ void grid_sync(wl::grid_barrier* bar) { bar->open(cg::this_grid()).sync(); }

// 75 80 90a 120: ld.acquire.gpu 1, atom.add.release.gpu 1, ld.acquire.sys 1, st.release.sys 1
extern "C" __global__ void lock_and_flag(wl::mutex<wl::scope::device>* lock,
                                         wl::flag<wl::scope::system>* flag) {
  flag->await(cg::this_thread_block(), 1);
  lock->with_lock([&] { flag->publish(2); });
}

// 90a: st.async 1, fence.mbarrier_init 1, barrier.cluster.arrive 1
// 90a: mbarrier.try_wait.parity.acquire.cluster 1
// 75 80: bar.sync 3
extern "C" __global__ void cluster_sum(float* x) {
  __shared__ wl::cluster_scratch<float> scratch;
  auto opened = scratch.open(wl::this_cluster());
  *x = wl::reduce(wl::this_cluster(), x[threadIdx.x], wl::plus{}, opened);
}

// 75 80 90a 120: ld.global.v4 4, st.global.v4 4, st.global.u32 0
extern "C" __global__ void rows_of_two_types(__half* x, unsigned char* narrow, int length) {
  const auto wide = wl::load_row<2>(cg::this_thread_block(), x, length, __half{});
  wl::row_part<unsigned char, 1> bytes{};
  bytes.share = wide.share;
  bytes.assign([&](int i) { return wide.as_float(i); });
  wl::store_row(narrow, bytes);
  wl::store_row(x + length, wide);
}

// 75 80 90a 120: ld.global.v4 4, ld.global.u16 0, st.global.u8 0, cvt.pack.sat.s8 8
// 90a 120: cvt.rn.satfinite.e4m3x2.f32 8
extern "C" __global__ void whole_rows(const __half* in, __nv_fp8_e4m3* out, int8_t* also, int n) {
  const auto x = wl::load_row_as<float, 4>(cg::this_thread_block(), in, wl::whole_vectors{n}, 0);
  const auto next = wl::load_row<2>(x.share, in + n, __half{});
  wl::store_row(out, x);
  wl::store_row(also, next);
}

// 80 90a 120: cp.async.cg 1, cp.async.ca 1, cp.async.wait_group 1, ld.global.L2::cache_hint 1
// 80 90a 120: prefetch.global.L2 1, cp.async.commit_group 1, bar.warp.sync 1
// 75: cp.async 0, createpolicy 0
extern "C" __global__ void copies(float* x) {
  __shared__ __align__(16) float to[512];
  wl::prefetch(x);
  wl::copy_async<wl::width<16>>(this_warp(), to, x, 256);
  wl::copy_async<wl::width<16>, wl::through_l1>(this_warp(), to + 256, x, 256);
  wl::wait_copies(this_warp());
  *x = to[threadIdx.x] + wl::load(x, wl::cache_hint::evict_first());
}

// 90a: cp.async.bulk.shared 1, mbarrier.expect_tx 1, mbarrier.try_wait 1
// 90a: mbarrier.inval 1, barrier.sync 3, cp.async.mbarrier.arrive 1
// 80: cp.async.mbarrier.arrive 1, mbarrier.test_wait 1, cp.async.bulk 0
// 75: mbarrier 0, atom.add.acq_rel.cta 1, atom.add.release.cta 1, ld.acquire.cta 1
// 90a: fence.proxy.async.shared 1, fence.proxy.async.global 1
extern "C" __global__ void copy_on_barrier(float* x) {
  __shared__ __align__(16) float to[512];
  __shared__ wl::barrier bar;
  bar.init(cg::this_thread_block());
  wl::copy_async<wl::width<16>>(cg::this_thread_block(), to, x, 512, bar);
  bar.arrive_and_wait();
  bar.destroy(cg::this_thread_block());
  *x = to[threadIdx.x];
}

// 90a 120: cp.async.bulk.tensor.2d 1, cp.async.cg 0
// 90a: bar.sync 3, mbarrier.arrive 4, mbarrier.try_wait 2, mbarrier.inval 2
// 80: cp.async.cg 1, cp.async.mbarrier.arrive 1
// 75: cp.async 0, bar.warp.sync 4
// 90a: fence.proxy.async.shared 3, fence.proxy.async.global 1
extern "C" __global__ void ring(const __grid_constant__ wl::source<tile> in, float* out) {
  load_one<wl::pipeline<2, roles, tile>>(in, out);
}

// 90a: cp.async.bulk.shared 2, cp.async.cg 0
// 90a: fence.proxy.async.shared 4, fence.proxy.async.global 1
extern "C" __global__ void ring_of_lines(const __grid_constant__ wl::source<line> in, float* out) {
  load_one<wl::pipeline<2, roles, line>>(in, out);
}

// 90a: fence.proxy.async.global 0
extern "C" __global__ void ring_of_constants(
    const __grid_constant__ wl::source<tile, wl::read_only> in, float* out) {
  load_one<wl::pipeline<2, roles, tile>>(in, out);
}

// 90a: fence.proxy.async.global 2
extern "C" __global__ void gather_and_copy(const float* in) {
  wl::dynamic_shared<wl::pipeline<2, roles, tile>>().run(
      [&](auto& p) {
        p.acquire().gather([&](int row) { return in + (row * 64); });
        auto slot = p.acquire();
        slot.copy(slot->data(), in, 64);
      },
      [](auto&) {});
}

// 90a: cp.async.bulk 0, cp.async.cg 1, cp.async.mbarrier.arrive 1
extern "C" __global__ void ring_on_cp_async(
    const __grid_constant__ wl::source<tile, wl::via_cp_async> in, float* out) {
  load_one<wl::pipeline<2, roles, tile>>(in, out);
}

// 90a: fence.proxy.async.shared 3, fence.proxy.async.global 0
extern "C" __global__ void computing_producer() {
  wl::dynamic_shared<wl::pipeline<2, roles, line>>().run(
      [](auto& p) { p.acquire().tile()(threadIdx.x) = 1; }, [](auto&) {});
}

// 90a: setmaxnreg.dec 1, setmaxnreg.inc 1, fence.mbarrier_init 1, barrier.cluster.arrive 1
// 90a: barrier.cluster.wait 1
// 90a: bar.sync 2, bar.warp.sync 2
// 90a: cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast 1
// 75 80: setmaxnreg 0
extern "C" __global__ void __launch_bounds__(budgets::threads, 1)
    multicast_ring([[maybe_unused]] const __grid_constant__ wl::source<tile, wl::multicast<2>> in,
                   [[maybe_unused]] float* out) {
#if __CUDA_ARCH__ <= 900  // ptxas advises against multicast on later targets.
  load_one<wl::pipeline<2, budgets, tile, wl::multicast<2>>>(in, out);
#endif
}

// 90a: mbarrier.arrive 2, mbarrier.try_wait 1
extern "C" __global__ void take_turns() {
  __shared__ wl::turns<wl::roles<wl::producer<1>, wl::consumer<4, wl::teams<2>>>> order;
  wl::together(order).run([](auto) {},
                          [](auto& turn) {
                            turn.take();
                            turn.pass();
                          });
}

// 90a: barrier.sync 4, cp.async.commit_group 2, cp.async.wait_group 1
// 90a: mbarrier.arrive 2, mbarrier.try_wait 1
// 80: barrier.sync 4, cp.async.commit_group 2, cp.async.wait_group 1, mbarrier 0
// 90a: fence.proxy.async.shared 3, fence.proxy.async.global 2
extern "C" __global__ void stages(const __grid_constant__ wl::source<tile> in, float* out) {
  wl::dynamic_shared<wl::multistage<3, tile>>().run(
      wl::block_team<4>(), in,
      [&](const tile& t, wl::coord<2>) { out[threadIdx.x] += t(0, threadIdx.x); });
}

// 90a: barrier.sync 5
// 90a: fence.proxy.async.shared 4, fence.proxy.async.global 1
extern "C" __global__ void one_stage(const __grid_constant__ wl::source<tile> in, float* out) {
  wl::dynamic_shared<wl::multistage<1, tile>>().run(
      wl::block_team<4>(), in,
      [&](const tile& t, wl::coord<2>) { out[threadIdx.x] += t(0, threadIdx.x); });
}

// 90a: cp.async.bulk.tensor.2d.global 1, cp.async.bulk.commit_group 1
// 90a: cp.async.bulk.wait_group.read 1, cp.async.bulk.wait_group 3
// 75 80 90a: barrier.sync 4
// 90a: fence.proxy.async.shared 1, fence.proxy.async.global 1
extern "C" __global__ void stores(const __grid_constant__ wl::sink<tile> out) {
  const auto team = wl::block_team<4>();
  auto writer = wl::dynamic_shared<wl::store_ring<2, tile>>().open(team);
  writer.acquire()(0, threadIdx.x) = 1;
  writer.store(out, {0, 0});
  wl::wait_stores(team);
}

using matrix = wl::swizzled_tile<__half, 128, 64, 64>;

// The main loop of a GEMM, with one product in flight across each wait. ptxas would give a notice
// if the ring, checked or not, made it serialise them. The row limit adds a wait and a fence.
// 90a: wgmma.fence 1, wgmma.mma_async 4, wgmma.commit_group 1, wgmma.wait_group 2, stmatrix 4
// 90a: cp.async.wait_group 1
// 80 120: ldmatrix 20, mma.sync 32, wgmma 0
// 75: trap 1, mma.sync 0
// 90a: fence.proxy.async.shared 3, fence.proxy.async.global 1
extern "C" __global__ void __launch_bounds__(budgets::threads, 1)
    products(const __grid_constant__ wl::source<matrix> in, int rows) {
  using ring = wl::pipeline<3, budgets, matrix>;
  __shared__ matrix out;
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (int k = 0; k < in.extent(1); k += 64) p.load(in, {0, k}, wl::row_limit{rows});
      },
      [&](ring::consumer& c) {
        wl::accumulator<wl::warpgroup_fragment<64, 64>, ring::stage> sum(c.team());
        for (auto& s : c.stages()) sum.add(s.tile(), s.tile(), cuda::std::move(s));
        wl::pack<__half>(sum.wait()).store(out);
      });
}

// One barrier before any block's sums are read, and one before any block's memory goes.
// 90a 120: barrier.cluster.arrive 2, barrier.cluster.wait 2, cp.async.bulk.prefetch.tensor 1
// 75 80: barrier.cluster 0, prefetch.global 1
// 75 80 90a 120: atom.global.inc 1, membar.gl 2
extern "C" __global__ void split_sums(const __grid_constant__ wl::source<matrix> in,
                                      wl::split_k<16, 8> split, wl::vec<float>* out) {
  __shared__ wl::split_k<16, 8>::sums memory;
  const auto warp = wl::block_team<1>();
  wl::prefetch(warp, in, {0, 0});
  const auto meeting = split.meet(memory, 16);
  meeting.put(0, 0, wl::warp_fragment<16, 8>(warp, 1));
  meeting.finish([&](int row, int column, wl::vec<float> totals) { out[row + column] = totals; });
}

// 90a: cp.async.bulk.tensor.2d.shared 1
// 80: cp.async.cg 1, cp.async.bulk 0
extern "C" __global__ void pages(
    const __grid_constant__ wl::source<wl::swizzled_tile<__half, 128, 16, 64>> in,
    const int* table) {
  __shared__ wl::pipeline<2, roles, wl::swizzled_tile<__half, 128, 64, 64>> ring;
  ring.run(
      [&](auto& p) {
        auto slot = p.acquire();
        for (int j = 0; j < 4; ++j) slot.load(wl::rows<16>(16 * j), in, {16 * table[j], 0});
      },
      [](auto&) {});
}

// 90a: tensormap.replace 4, fence.proxy.tensormap::generic.release 1
// 75 80: tensormap 0
extern "C" __global__ void set_source(wl::on_device<wl::source<tile>>* in, const float* data) {
  in->set(data, 100, 64, 64);
}

// 90a: fence.proxy.tensormap::generic.acquire 1
extern "C" __global__ void get_source(const wl::on_device<wl::source<tile>>* in, int64_t* out) {
  *out = in->get().tiles(0);
}

// 90a: barrier.sync 1
// 90a: fence.proxy.async.shared 1, fence.proxy.async.global 0
extern "C" __global__ void own_operands() { wl::sync_for_mma(wl::block_team<4>()); }

// 80 90a 120: shfl.sync.bfly 120, bar.sync 0, barrier.sync 0, st.shared 0, st.local 0
extern "C" __global__ void warp_sort(int* x) {
  auto keys = wl::load_items<8>(this_warp(), x);
  wl::sort(this_warp(), keys);
  wl::store_items(this_warp(), x, keys);
}

// 80 90a 120: redux.sync.min 16, shfl 0, st.local 0
extern "C" __global__ void warp_top_k(const float* x, int* out) {
  const auto best = wl::top_k<8>(this_warp(), wl::load_items<8>(this_warp(), x));
  out[threadIdx.x] = best[static_cast<int>(threadIdx.x % 8)].index;
}

// 80 90a 120: max.NaN.f32 8, redux.sync.max.s32 1, shfl 0
extern "C" __global__ void maximum_of_items(float* x) {
  x[threadIdx.x] = wl::reduce(this_warp(), wl::load_items<8>(this_warp(), x), wl::maximum{});
}

// 75 80 90a 120: barrier.sync 3, st.shared.v4 2, st.local 0
extern "C" __global__ void exchange_items(int* x) {
  const auto block = cg::this_thread_block();
  __shared__ wl::items_scratch<int, 8, 256> scratch;
  wl::store_items(block, x, wl::exchange<wl::striped>(block, wl::load_items<8>(block, x), scratch));
}

// 75 80 90a 120: barrier.sync 0, bar.sync 0, shfl 0, st.local 0
extern "C" __global__ void segments_from_offsets(const int* offsets, int segments, int* out) {
  wl::store_items(this_warp(), out, wl::segment_numbers<4>(this_warp(), offsets, segments, 0));
}
