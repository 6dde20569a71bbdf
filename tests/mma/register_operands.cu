// Products left in flight, whose left operand is in registers that the next step wants to reuse.
#include "support/matrices.cuh"

namespace {

using RegisterOperands = tensor_test;
constexpr int columns = 256;
constexpr int steps = 64;
using right = wl::swizzled_tile<__half, 128, columns, 64>;
using left = wl::warpgroup_fragment<64, 64>;
using total = wl::warpgroup_fragment<64, columns>;
using operand = wl::packed_fragment<__half, left>;

enum class way : unsigned char {
  temporary,
  local,
  assigned,
  assigned_first,
  repacked,
  repacked_first,
  from_tile_with_stage
};

using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using ring = wl::pipeline<3, roles, wl::swizzled_tile<__half, 128, 64, 64>>;
struct memory {
  right ones;
  ring lefts;
};

/// Step i's left operand is all `i % 7`.
template <way Way>
__global__ void __launch_bounds__(roles::threads, 1) sum_steps(int count, float* out) {
  auto& shared = wl::dynamic_shared<memory>();
  const auto block = cg::this_thread_block();
  wl::for_each(block, right::size, [&](int i) { shared.ones.data()[i] = wl::convert<__half>(1); });
  wl::sync_for_mma(block);
  const auto b = wl::transposed(shared.ones);
  shared.lefts.run(
      [&](ring::producer& p) {
        for (int i = 0; i < count && Way == way::from_tile_with_stage; ++i) {
          auto slot = p.acquire();
          wl::for_each(p.team(), 64 * 64,
                       [&](int j) { slot->data()[j] = wl::convert<__half>(i % 7); });
        }
      },
      [&](ring::consumer& c) {
        const auto of_step = [&](int i) {
          return wl::pack<__half>(left(c.team(), static_cast<float>(i % 7)));
        };
        wl::accumulator<
            total, std::conditional_t<Way == way::from_tile_with_stage, ring::stage, wl::no_stage>>
            sum(c.team());
        [[maybe_unused]] operand kept = of_step(0);
#pragma unroll 1
        for (int i = 0; i < count; ++i) {
          if constexpr (Way == way::temporary) {
            sum.add(of_step(i), b, wl::no_stage{});
          } else if constexpr (Way == way::local) {
            const operand own = of_step(i);
            sum.add(own, b, wl::no_stage{});
          } else if constexpr (Way == way::assigned) {
            sum.add(kept, b, wl::no_stage{});
            kept = of_step(i + 1);
          } else if constexpr (Way == way::assigned_first) {
            kept = of_step(i);
            sum.add(kept, b, wl::no_stage{});
          } else if constexpr (Way == way::repacked) {
            sum.add(kept, b, wl::no_stage{});
            kept.repack(left(c.team(), static_cast<float>((i + 1) % 7)));
          } else if constexpr (Way == way::repacked_first) {
            kept.repack(left(c.team(), static_cast<float>(i % 7)));
            sum.add(kept, b, wl::no_stage{});
          } else {
            auto stage = c.next();
            const operand own(c.team(), stage.tile());
            wl::sync_for_mma(c.team());
            sum.add(own, b, cuda::std::move(stage));
          }
        }
        sum.wait().each([&](float x, wl::cell at) {
          out[(((blockIdx.x * 64) + at.row) * columns) + at.column] = x;
        });
      });
}

template <way Way>
void expect_exact_sum() {
  const int grid = repetitions(132);
  const wl::buffer<float> out(size_t{64} * columns * grid);
  run(wl::config().grid(grid).shared<memory>().roles<roles>(), sum_steps<Way>, steps, out.data());
  float want = 0;
  for (int i = 0; i < steps; ++i) want += static_cast<float>(64 * (i % 7));
  EXPECT_TRUE(same_elements(out.to_host(), std::vector(out.size(), want)));
}

TEST_F(RegisterOperands, ATemporary) { expect_exact_sum<way::temporary>(); }
TEST_F(RegisterOperands, ALocalOfTheLoop) { expect_exact_sum<way::local>(); }
TEST_F(RegisterOperands, OneThatIsAssignedTo) { expect_exact_sum<way::assigned>(); }
TEST_F(RegisterOperands, OneThatIsAssignedToFirst) { expect_exact_sum<way::assigned_first>(); }
TEST_F(RegisterOperands, OneThatIsRepacked) { expect_exact_sum<way::repacked>(); }
TEST_F(RegisterOperands, OneThatIsRepackedFirst) { expect_exact_sum<way::repacked_first>(); }
TEST_F(RegisterOperands, OneLoadedFromTheStageThatIsHeld) {
  expect_exact_sum<way::from_tile_with_stage>();
}

}  // namespace
