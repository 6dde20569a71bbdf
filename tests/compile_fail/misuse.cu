// Code that must not compile. Each case is a test, and the comment beside it is the message it must
// give.
#include <warpline/collective/atomic.cuh>
#include <warpline/collective/rank_by_digit.cuh>
#include <warpline/collective/reduce.cuh>
#include <warpline/collective/scan.cuh>
#include <warpline/collective/segmented.cuh>
#include <warpline/collective/sort.cuh>
#include <warpline/collective/statistics.cuh>
#include <warpline/collective/top_k.cuh>
#ifdef FloatsForTf32Tiles
#include <warpline/host/source.cuh>
#endif
#include <warpline/memory/row.cuh>
#include <warpline/memory/shared.cuh>
#include <warpline/mma/accumulator.cuh>
#include <warpline/mma/fragment_reduce.cuh>
#include <warpline/pipeline/every_nth.cuh>
#include <warpline/pipeline/multistage.cuh>
#include <warpline/pipeline/pipeline.cuh>
#include <warpline/pipeline/work_queue.cuh>
#include <warpline/sync/named_barrier.cuh>

namespace wl = warpline;
namespace cg = cooperative_groups;

using tile = wl::tile<float, 32, 64>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using ring = wl::pipeline<2, roles, tile>;

template <int Consumers>
using budgets = wl::roles<wl::producer<4, wl::registers<24>>,
                          wl::consumer<4, wl::teams<Consumers>, wl::registers<240>>>;

__global__ void misuse([[maybe_unused]] int64_t wide, int* out) {
  [[maybe_unused]] const auto block = cg::this_thread_block();
  using matrix = wl::swizzled_tile<__half, 128, 64, 64>;
  auto& square = wl::dynamic_shared<matrix>();
  wl::accumulator<wl::warpgroup_fragment<64, 64>> sum(wl::block_team<4>());
  sum.add(square, square);
  *out = budgets<2>::threads + wl::basic_partition<14, 2, 2>::threads;
#if defined(NotAGroup)  // the first argument must be a group
  *out = wl::reduce(32, 1, wl::plus{});
#elif defined(NarrowedIndex)            // this index would be narrowed
  *out = wl::indexed<float>{1, wide}.index;
#elif defined(NotTriviallyCopyable)     // must be trivially copyable
  struct owner {
    __device__ ~owner() {}
  };
  wl::reduce(block, owner{}, [](owner a, owner) { return a; });
#elif defined(GridWithoutScratch)       // takes an opened grid_scratch
  *out = wl::reduce(cg::this_grid(), 1, wl::plus{});
#elif defined(ScratchTooSmall)          // this scratch is too small
  __shared__ wl::scratch<char> scratch;
  *out = wl::reduce(block, double2{}, [](auto a, auto) { return a; }, scratch).x;
#elif defined(PlainArray)               // hold them in warpline::items
  const int several[4] = {};
  wl::reduce(block, several, wl::plus{});
#elif defined(FirstNOfItems)            // use keep_first
  *out = wl::reduce(wl::first_n(block, 3), wl::items<int, 2>{}, wl::plus{});
#elif defined(ValuesOfAnotherShape)     // as many items, in one arrangement
  wl::items<int, 2> keys{};
  wl::items<int, 2, wl::striped> values{};
  wl::sort(block, keys, values);
#elif defined(ItemsScratchOfOneTeam)    // sized for the whole block
  __shared__ wl::items_scratch<int, 2, 64> scratch;
  wl::sort(wl::partition<2, 2>::team<1>(2), *out, wl::ascending{}, scratch);
#elif defined(TopNone)                  // top_k finds 1 to 64 elements
  *out = wl::top_k<0>(block, *out).count();
#elif defined(DigitOfAFloat)            // from its radix_key
  *out = wl::rank_by_digit<4>(block, wl::items<float, 2>{})[0];
#elif defined(KeyAsASegmentsStart)      // for keys, pass segment_starts
  *out = wl::segmented_reduce(block, 1, *out, wl::plus{});
#elif defined(StripedSegments)          // exchange them first
  wl::segment_starts(block, wl::items<int, 2, wl::striped>{{1, 2}});
#elif defined(TooFewOperators)          // need as many operators
  wl::reduce(block, wl::several{1, 2, 3}, wl::several{wl::plus{}, wl::plus{}});
#elif defined(AtomicMaximumOfAByte)     // needs a number of 2, 4 or 8 bytes
  wl::atomic_max(reinterpret_cast<unsigned char*>(out), 1);
#elif defined(SeventeenthBarrier)       // only 16 barrier ids
  *out = wl::roles<wl::producer<2>, wl::consumer<2, wl::teams<15>>>::threads;
#elif defined(BarrierZero)              // id 0 belongs to __syncthreads
  wl::named_barrier<0, 64>::sync();
#elif defined(PartOfAWarp)              // counts whole warps
  wl::named_barrier<1, 48>::sync();
#elif defined(ThirdConsumerAt240)       // add up to more than the block can own
  *out = budgets<3>::threads;
#elif defined(CopyWidth)                // options are width<4>
  wl::copy_async<wl::width<12>>(block, out, out, 3);
#elif defined(OddRows)                  // rows are a multiple of 16 bytes
  *out = sizeof(wl::tile<float, 8, 6>);
#elif defined(RowConvertedToInt)        // rows convert among float, half, bfloat16, fp8
  wl::store_row(out, wl::row_part<float, 1>{});
#elif defined(BoxTooWide)               // at most 256 elements
  *out = sizeof(wl::source<wl::tile<float, 8, 512>>);
#elif defined(BoxTooWideWithItsHalo)    // halo included
  *out = sizeof(wl::source<wl::halo_tile<float, 1, 8, 256>>);
#elif defined(ReducedRowPart)           // fold a row_part's elements
  wl::reduce(block, wl::row_part<float, 1>{}, wl::online_softmax{});
#elif defined(CopiedHandle)             // deleted function
  __shared__ ring shared;
  shared.run([](ring::producer) {}, [](ring::consumer&) {});
#elif defined(TileOfAReleasedStage)     // deleted function
  __shared__ ring shared;
  shared.run([](ring::producer&) {}, [](ring::consumer& c) { c.next().tile(); });
#elif defined(MulticastIntoAPlainRing)  // needs a pipeline with the same multicast
  __shared__ ring shared;
  shared.run([](ring::producer& p) { p.load(wl::source<tile, wl::multicast<2>>{}, {0, 0}); },
             [](ring::consumer&) {});
#elif defined(RowsOfAnotherCount)       // needs a source of tiles with N rows
  __shared__ ring shared;
  shared.run(
      [](ring::producer& p) { p.acquire().load(wl::rows<8>(0), wl::source<tile>{}, {0, 0}); },
      [](ring::consumer&) {});
#elif defined(RowsOfAnotherLayout)      // two tiles of the same element, swizzle and row
  using page = wl::swizzled_tile<float, 128, 8, 64>;
  __shared__ ring shared;
  shared.run(
      [](ring::producer& p) { p.acquire().load(wl::rows<8>(0), wl::source<page>{}, {0, 0}); },
      [](ring::consumer&) {});
#elif defined(TmaSourceInACpAsyncLoop)  // needs sources that are via_cp_async
  __shared__ wl::multistage<2, tile, wl::via_cp_async> loop;
  loop.run(block, wl::source<tile>{}, [](tile&, auto) {});
#elif defined(EveryNthOfAQueue)         // every_nth takes a schedule with a size
  wl::every_nth(wl::dynamic_shared<wl::work_queue>().items(block, 9), 2, 0);
#elif defined(SumReadBeforeItsWait)     // has no member "each"
  sum.each([](float, wl::cell) {});
#elif defined(StageOfAnotherType)       // no instance of overloaded function
  wl::pipeline<2, roles, matrix>::stage stage;
  sum.add(stage.tile(), stage.tile(), cuda::std::move(stage));
#elif defined(UnswizzledOperand)        // a swizzled_tile of half or bfloat16
  sum.add(wl::dynamic_shared<wl::tile<__half, 64, 64>>(), square);
#elif defined(ShapesDisagree)           // rows x K times K x columns
  sum.add(wl::submatrix<64, 32>(square, 0), square);
#elif defined(RightOperandInRegisters)  // right operand cannot come from registers
  sum.add(square, wl::pack<__half>(sum.wait()));
#elif defined(TransposedRegisters)      // transposed operand cannot come from registers
  sum.add(wl::transposed(wl::pack<__half>(sum.wait())), square);
#elif defined(UnpackedOperand)          // round sums with pack
  sum.add(sum.wait(), square);
#elif defined(TransposedBytes)          // K runs along the rows of a tf32 or 8-bit tile
  auto& bytes = wl::dynamic_shared<wl::swizzled_tile<int8_t, 64, 64, 64>>();
  wl::accumulator<wl::warpgroup_fragment<64, 64, int>>(wl::block_team<4>()).add(bytes, bytes);
#elif defined(IntegersIntoFloats)       // integers are summed in a fragment of int
  auto& bytes = wl::dynamic_shared<wl::swizzled_tile<int8_t, 64, 64, 64>>();
  sum.add(bytes, wl::transposed(bytes));
#elif defined(FloatOperand)             // or of wl::tf32 .not float
  sum.add(wl::dynamic_shared<wl::swizzled_tile<float, 128, 64, 64>>(), square);
#elif defined(HalfTimesBfloat)          // have the same element type, or are both fp8
  sum.add(wl::pack<__nv_bfloat16>(sum.wait()), square);
#elif defined(SparseTf32)               // a sparse operand holds half, bfloat16, fp8
  wl::sparse(wl::block_team<4>(), wl::pack<wl::tf32>(sum.wait()), wl::pattern_tile<64, 128>{});
#elif defined(ColumnsOfAWarpgroup)      // give reduce_columns the group
  wl::reduce_columns(sum.wait(), wl::plus{});
#elif defined(MisplacedWarpgroup)       // starts at a warp whose number is a multiple of 4
  const wl::warpgroup_fragment<64, 8> values(wl::partition<1, 4>::team<1>(1));
#endif
}

#if defined(FloatsForTf32Tiles)  // tf32 tiles as_tf32
void describe(float* data) { wl::make_source<wl::tile<wl::tf32, 8, 32>>(data, 8, 32, 32); }
#endif
