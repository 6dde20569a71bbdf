// Every method of the plain GEMM, its choice, and what must hold when K is split.
#include "support/green_context.cuh"
#include "support/products.cuh"

namespace {

using bfloat = __nv_bfloat16;
namespace library = wl::kernels::gemm;
using library::kind;
using plain = products::trial<bfloat>;
using Gemm = tensor_test;

/// The first method in the model's order that `wanted` accepts.
template <class Wanted, class... Options>
std::optional<library::method> first_that(Wanted wanted, const library::problem<bfloat>& p,
                                          const Options&... options) {
  const auto ways = library::methods(p, nullptr, options...);
  const auto found = std::find_if(ways.begin(), ways.end(), wanted);
  return found == ways.end() ? std::nullopt : std::optional(*found);
}

/// Each tile that can split K, in `parts` parts: in scratch, and in a cluster where there are any.
std::vector<library::method> split_in(int parts, const library::problem<bfloat>& p) {
  std::vector<library::method> ways;
  for (library::method m : library::methods(p, nullptr, library::same_bits_for_any_m{})) {
    if (m.kernel == kind::persistent || m.down * m.across > 1) continue;
    m.parts = parts;
    if (compiled_arch() >= 90) ways.push_back(m);
    m.in_scratch = true;
    ways.push_back(m);
  }
  return ways;
}

TEST_F(Gemm, EveryMethodOnSeededShapes) {
  auto all = products::shapes(12, 1);
  all.insert(all.end(), {{128, 256, 64}, {0, 5, 8}, {5, 0, 8}});
  if (!light()) all.push_back({2300, 3000, 450, 0.25F, -1});  // Several tiles for each block.
  for (const products::sizes& size : all) {
    plain t(size);
    t.expect();
    t.check_every_method();
  }
}

TEST_F(Gemm, MorePartsThanSteps) {
  const guarded<char> memory(1 << 22, 0);
  for (const int k : {0, 8, 130}) {
    plain t({37, 200, k, 0.5F, -2});
    t.expect();
    t.check(split_in(4, t.p), nullptr, library::scratch{memory.data(), 1 << 22});
  }
}

struct count_changes {
  const uint16_t* got;
  const uint16_t* first;
  int* count;
  __device__ void operator()(int64_t i) const {
    if (got[i] != first[i]) atomicAdd(count, 1);
  }
};

TEST_F(Gemm, ASplitGivesTheSameBitsInEveryRunAndReplay) {
  const plain t({40, 520, 3000});
  const wl::buffer<char> memory(1 << 23);
  const library::scratch room{memory.data(), memory.bytes()};
  const wl::buffer<uint16_t> first(t.before.size());
  const wl::buffer<int> changes(1);
  const auto ways = split_in(5, t.p);
  library::multiply(t.p, nullptr, room, ways.at(0));
  wl::check(cudaMemcpy(first.data(), t.c.data(), first.bytes(), cudaMemcpyDefault));
  // The same parts give the same bits, whatever the tile and wherever the sums meet.
  int round = 0;
  const auto once = [&](const library::method& m, cudaStream_t s) {
    wl::check(cudaMemsetAsync(room.data, ++round * 37, room.bytes, s));
    wl::check(cudaMemsetAsync(t.c.data(), 0xff, first.bytes(), s));
    library::multiply(t.p, s, room, m);
    wl::launch(
        wl::config(s).block(256).grid(32), each_index<count_changes>,
        static_cast<int64_t>(first.size()),
        count_changes{reinterpret_cast<uint16_t*>(t.c.data()), first.data(), changes.data()});
  };
  for (int i = 0; i < repetitions(1000); ++i) once(ways[i % ways.size()], nullptr);
  wl::synchronize();
  graph([&](cudaStream_t s) {
    once(ways.front(), s);
    once(ways.back(), s);
  }).replay(repetitions(1000));
  EXPECT_EQ(changes.to_host()[0], 0);
}

/// Rows whose second half cancels the first. That leaves only the rounding, and so shows its order.
std::vector<bfloat> cancelling(int rows, int k, float sign, unsigned seed, bool all_equal) {
  std::vector<float> values;
  for (int r = 0; r < rows; ++r) {
    auto row = random_floats(k, -1, 1, all_equal ? seed : seed + r);
    for (int i = 0; i < k / 2; ++i) row[(k / 2) + i] = sign * row[i * 5 % (k / 2)];
    values.insert(values.end(), row.begin(), row.end());
  }
  return converted<bfloat>(values);
}

TEST_F(Gemm, EqualRowsGiveEqualBitsByEveryMethod) {
  constexpr int m = 150;
  constexpr int n = 328;
  constexpr int k = 2048;
  const wl::buffer<bfloat> a(cancelling(m, k, 1, 1, true));
  const wl::buffer<bfloat> b(cancelling(n, k, -1, 2, true));
  const wl::buffer<bfloat> c(size_t{m} * n);
  const library::problem<bfloat> p{m, n, k, a.data(), k, b.data(), k, c.data(), n};
  auto ways = library::methods(p, nullptr);
  if (light()) ways.resize(2);
  for (const library::method& way : ways) {
    library::multiply(p, nullptr, way);
    const auto got = c.to_host();
    EXPECT_TRUE(same_elements(got, std::vector(got.size(), got[0]))) << to_string(way);
  }
}

TEST_F(Gemm, ARowsBitsNeedNotDependOnM) {
  const int most = light() ? 130 : 2100;
  constexpr int n = 512;
  constexpr int k = 2048;
  const wl::buffer<bfloat> a(cancelling(most, k, 1, 1, false));
  const wl::buffer<bfloat> b(cancelling(n, k, -1, 5000, false));
  const auto rows = [&](int first, int m, auto... way) {
    const wl::buffer<bfloat> c(static_cast<size_t>(m) * n);
    const library::problem<bfloat> p{m, n,        k, a.data() + (int64_t{first} * k), k, b.data(),
                                     k, c.data(), n};
    library::multiply(p, nullptr, library::same_bits_for_any_m{}, way...);
    return c.to_host();
  };
  const std::vector<bfloat> all = rows(0, most);
  const auto part = [&](int64_t first, int64_t m) {
    return std::vector(all.begin() + (first * n), all.begin() + ((first + m) * n));
  };
  for (const int m : {1, 7, 33, 100}) EXPECT_TRUE(same_elements(rows(21, m), part(21, m))) << m;
  const plain any({50, n, 64});
  for (const auto& way : library::methods(any.p, nullptr, library::same_bits_for_any_m{}))
    EXPECT_TRUE(same_elements(rows(3, 50, way), part(3, 50))) << to_string(way);
}

// Each product's A and B are the C of the two before, so a load that came too early would show.
TEST_F(Gemm, WaitsForWhatTheKernelBeforeWrites) {
  constexpr int side = 256;
  constexpr size_t elements = size_t{side} * side;
  const auto shift = [&](int by) {
    std::vector<float> values(elements);
    for (int r = 0; r < side; ++r) values[(r * side) + ((r + by) % side)] = 1;
    return converted<bfloat>(values);
  };
  const wl::buffer<bfloat> memory[] = {wl::buffer<bfloat>(shift(5)), wl::buffer<bfloat>(shift(2)),
                                       wl::buffer<bfloat>(elements)};
  const auto step = [&](int i) {
    return library::problem<bfloat>{side, side,
                                    side, memory[i % 3].data(),
                                    side, memory[(i + 1) % 3].data(),
                                    side, memory[(i + 2) % 3].data(),
                                    side};
  };
  const auto ways = library::methods(step(0), nullptr);
  const int count = repetitions(300);
  std::vector<int> shifts{5, 2};
  graph([&](cudaStream_t s) {
    for (int i = 0; i < count; ++i) {
      library::multiply(step(i), s, ways[mix(i) % ways.size()]);
      shifts.push_back((shifts[i] - shifts[i + 1] + side) % side);
    }
  }).replay();
  EXPECT_TRUE(same_elements(memory[(count + 1) % 3].to_host(), shift(shifts.back())));
}

TEST_F(Gemm, EveryMethodOnSixteenSms) {
  const green_context part(16);
  const wl::buffer<char> memory(1 << 23);
  const library::scratch room{memory.data(), memory.bytes()};
  for (const products::sizes& size :
       {products::sizes{9, 700, 2000}, {light() ? 130 : 1100, 1300, 520}}) {
    plain t(size);
    t.expect();
    t.check(library::methods(t.p, part.stream(), room), part.stream(), room);
    // More blocks than can be resident, each of which the others need.
    auto ways = split_in(2, t.p);
    if (size.m < 100) t.check(ways, part.stream(), room);
  }
}

/// Stays until it is told to leave, or for a tenth of a second.
__global__ void squat(const volatile int* leave) {
  const long long start = clock64();
  while (*leave == 0 && clock64() - start < 200'000'000) {
  }
}

// CUDA may run the product beside the other kernel, on the few SMs left, or after it.
TEST_F(Gemm, FinishesBesideAKernelThatHoldsMostOfTheGpu) {
  plain t({33, 1500, 1000});
  t.expect();
  const wl::buffer<char> memory(1 << 23);
  const library::scratch room{memory.data(), memory.bytes()};
  std::vector<library::method> ways = split_in(2, t.p);
  ways.push_back(library::methods(t.p, nullptr, library::same_bits_for_any_m{}).back());
  const stream beside;
  const stream own;
  t.check(ways, own, room);  // Loading a kernel would wait for the other.
  const wl::buffer<int> one(std::vector{1});
  for (const int left : {0, 3, 20}) {
    const wl::buffer<int> flags(2);
    const int held = std::max(wl::facts().sms - left, 1);
    wl::launch(wl::config(beside).grid(held).shared(wl::facts().shared_per_block), squat,
               flags.data());
    for (const auto& way : ways)
      t.queue(own, flags.data() + 1, [&] { library::multiply(t.p, own, room, way); });
    wl::check(cudaMemcpyAsync(flags.data(), one.data(), sizeof(int), cudaMemcpyDefault, own));
    EXPECT_EQ(flags.to_host(), (std::vector{1, 0})) << left << " SMs left";
  }
}

TEST_F(Gemm, FitsTheSharedMemoryOfEveryChip) {
  plain t({300, 520, 400});
  t.expect();
  for (const char* chip : {"sm_80", "sm_86"}) {
    if (wl::has_wgmma() && chip == std::string_view("sm_86")) continue;  // No such chip has wgmma.
    const wl::shared_limit limit(wl::facts(chip).shared_per_block);
    t.check_every_method();
  }
}

struct wrong_in_last_rows {
  const bfloat* c;
  int64_t n;
  int* count;
  __device__ void operator()(int64_t i) const {
    const auto want = ((i / n) + 1) * (i % n % 7);
    if (wl::convert<float>(c[i]) != static_cast<float>(want)) atomicAdd(count, 1);
  }
};

TEST_F(Gemm, ACPast31BitsOfElements) {
  if (!has_room_for(4.5)) GTEST_SKIP() << "needs 4.5 GiB";
  constexpr int m = 66000;
  constexpr int n = 32768;
  std::vector<float> left(size_t{m} * 8);
  std::vector<float> right(size_t{n} * 8);
  for (int r = 0; r < 3; ++r) left[((m - 3 + r) * size_t{8}) + 5] = static_cast<float>(r + 1);
  for (int r = 0; r < n; ++r) right[(r * size_t{8}) + 5] = static_cast<float>(r % 7);
  const wl::buffer<bfloat> a(converted<bfloat>(left));
  const wl::buffer<bfloat> b(converted<bfloat>(right));
  const wl::buffer<bfloat> c(size_t{m} * n);
  const wl::buffer<int> wrong(1);
  bfloat* const last = c.data() + (int64_t{m - 3} * n);
  const library::problem<bfloat> p{m, n, 8, a.data(), 8, b.data(), 8, c.data(), n, 1, 1};
  for (const kind kernel : {kind::persistent, kind::split, kind::multistage}) {
    const auto way = first_that([&](const library::method& w) { return w.kernel == kernel; }, p);
    if (!way) continue;
    wl::check(cudaMemset(last, 0, size_t{3} * n * sizeof(bfloat)));
    library::multiply(p, nullptr, *way);
    on_gpu(int64_t{3} * n, wrong_in_last_rows{last, n, wrong.data()});
    EXPECT_EQ(wrong.to_host()[0], 0) << to_string(*way);
  }
}

TEST_F(Gemm, SplitsALongKAndAsksForNoMoreScratchThanItUses) {
  plain t({1, 512, 16384});
  t.expect();
  const size_t bytes = library::scratch_bytes(t.p, nullptr);
  const guarded<char> memory(bytes, 0);
  const library::scratch room{memory.data(), bytes};
  const library::method chosen = library::methods(t.p, nullptr, room).at(0);
  EXPECT_GT(chosen.parts, 1);
  EXPECT_EQ(chosen.in_scratch, bytes > 0);
  t.check({chosen}, nullptr, room);
  memory.to_host();
}

TEST_F(Gemm, TimingLeavesCAloneAndGivesAMethodThatRuns) {
  plain t({100, 520, 1000, 1, 1});
  t.expect();
  const std::vector<bfloat> before = t.c.to_host();
  const library::method best = library::fastest(t.p, nullptr);
  EXPECT_TRUE(same_elements(t.c.to_host(), before));
  t.check({best}, nullptr);
  const graph capture([&](cudaStream_t s) {
    EXPECT_TRUE(refuses([&] { library::fastest(t.p, s); }, {"before the stream's capture"}));
  });
}

TEST_F(Gemm, RefusesAMethodThatCannotRun) {
  const plain t({8, 64, 512});
  library::method way = split_in(2, t.p).back();
  const auto forcing = [&](auto... options) {
    return [&, options...] { library::multiply(t.p, nullptr, way, options...); };
  };
  const wl::buffer<char> memory(1 << 20);
  const library::scratch room{memory.data(), memory.bytes()};
  EXPECT_TRUE(refuses(forcing(), {"K in 2 parts, in scratch, cannot run"}));
  EXPECT_TRUE(refuses(forcing(library::scratch{memory.data(), 256}), {"cannot run"}));
  EXPECT_TRUE(refuses(forcing(room, library::same_bits_for_any_m{}), {"cannot run"}));
  EXPECT_TRUE(
      refuses(forcing(library::scratch{memory.data() + 8, 256}), {"scratch must be aligned"}));
  EXPECT_TRUE(refuses(forcing(library::scratch{nullptr, 256}), {"scratch is null"}));
  EXPECT_TRUE(refuses(forcing(library::scratch{t.c.data(), 256}), {"scratch and c overlap"}));
  for (const int parts : {-1, 0, 9}) {
    way = {way.kernel, way.rows, way.columns, parts};
    EXPECT_TRUE(refuses(forcing(room), {"cannot run"})) << parts;
  }
  way = {kind::split, 7, 7};
  EXPECT_TRUE(refuses(forcing(), {"split 7 x 7", "gemm::methods"}));
  EXPECT_TRUE(same_elements(t.c.to_host(), t.before.to_host()));
}

}  // namespace
