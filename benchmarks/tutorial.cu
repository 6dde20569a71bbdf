// What each lesson of the tutorial gains over the one before it.
#include "support/bench.cuh"
#include "tutorial/3_split_barriers.cuh"
#include "tutorial/5_l2_window.cuh"

namespace {

using tutorial::columns;
using tutorial::problem;

constexpr int rows = 49152;
constexpr int products = 20;

/// Makes a contender of that name for a problem.
using lesson = std::function<bench::contender(const std::string&, const problem&)>;

lesson repeating(void (*product)(const problem&, cudaStream_t)) {
  return [=](const std::string& name, const problem& p) {
    return bench::contender{name, [=](cudaStream_t stream) {
                              for (int i = 0; i < products; ++i) product(p, stream);
                            }};
  };
}

lesson with_window(void (*product)(const problem&, const wl::l2_reservation&, cudaStream_t)) {
  return [=](const std::string& name, const problem& p) {
    const auto plan = wl::plan_l2(wl::facts(), {{p.a, sizeof(float) * columns * rows}});
    bench::skip_unless(plan.set_aside > 0, plan.shortfall);
    const auto current = std::make_shared<std::weak_ptr<wl::l2_reservation>>();
    return bench::contender{name,
                            [=](cudaStream_t stream) {
                              for (int i = 0; i < products; ++i)
                                product(p, *current->lock(), stream);
                            },
                            [=] {
                              auto l2 =
                                  std::make_shared<wl::l2_reservation>(tutorial::keep_in_l2(p));
                              *current = l2;
                              return l2;
                            }};
  };
}

/// The first lesson's kernel, without the tutorial's limit of one block for each SM.
void many_blocks(const problem& p, const wl::l2_reservation& l2, cudaStream_t stream) {
  wl::launch(wl::config(stream).block(32 * tutorial::warps).fill_device().l2_window(l2[0]),
             tutorial::direct, p);
}

void compare(const lesson& ours, const std::string& peer_name, const lesson& peer) {
  // Small whole numbers, so that every sum is exact.
  std::vector<float> a(size_t{columns} * rows);
  std::vector<float> x(columns);
  std::vector<float> want(rows);
  for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<float>(bench::mix(a.size() + i) % 9);
  for (size_t i = 0; i < a.size(); ++i) {
    a[i] = static_cast<float>(bench::mix(i) % 9);
    want[i / columns] += a[i] * x[i % columns];
  }
  const wl::buffer<float> matrix(a);
  const wl::buffer<float> vector(x);
  const wl::buffer<float> y(rows);
  const problem p{matrix.data(), vector.data(), y.data(), rows};
  std::vector<bench::contender> all{ours("warpline", p)};
  if (peer) all.push_back(peer(peer_name, p));
  bench::measure(
      {all, bench::zeroing(y), [&] { return y.to_host() == want; }, bench::l2::warm, products});
}

const bench::family family([] {
  const std::pair<std::string, lesson> lessons[] = {
      {"1_warp_reduction", repeating(tutorial::lesson_1)},
      {"2_async_copy", repeating(tutorial::lesson_2)},
      {"3_split_barriers", repeating(tutorial::lesson_3)},
      {"4_roles", repeating(tutorial::lesson_4)},
      {"5_l2_window", with_window(tutorial::lesson_5)}};
  lesson before;
  for (const auto& [name, now] : lessons) {
    bench::add("tutorial/" + name, [now = now, before] { compare(now, "lesson_before", before); });
    before = now;
  }
  bench::add("tutorial/all_five", [] {
    compare(with_window(tutorial::lesson_5), "many_blocks", with_window(many_blocks));
  });
});

}  // namespace
