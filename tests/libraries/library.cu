// Built several times, so that the libraries' uses of warpline have the same symbol names.
#include <warpline/warpline.cuh>

#include "library.hpp"

namespace wl = warpline;

namespace {

using tile = wl::tile<int, 7168>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;
using ring = wl::pipeline<2, roles, tile>;

__global__ void __launch_bounds__(roles::threads)
    total(const __grid_constant__ wl::source<tile> in, int* out, bool hang) {
  wl::dynamic_shared<ring>().run(
      [&](ring::producer& p) {
        for (auto at : wl::tiles_of_block(in)) p.load(in, at);
      },
      [&](ring::consumer& c) {
        if (hang) {  // Holds three stages of two.
          const ring::stage first = c.next();
          const ring::stage second = c.next();
          const ring::stage third = c.next();
        }
        int sum = 0;
        for (auto& stage : c.stages())
          wl::for_each(c.team(), tile::size, [&](int i) { sum += stage.tile()(i); });
        wl::atomic_add(c.team(), out, sum);
      });
}

/// Once by `launch` and once by `<<<>>>`.
int sum_twice(const std::vector<int>& values, bool hang) {
  const wl::buffer<int> in(values);
  const wl::buffer<int> out(2);
  const auto source = wl::make_source<tile>(in.data(), static_cast<int64_t>(in.size()));
  const auto how = wl::config().grid(2).shared<ring>();
  wl::require(wl::occupancy(how, total).blocks_per_sm > 0, "the kernel does not fit");
  wl::launch(how, total, source, out.data(), hang);
  wl::synchronize();
  const wl::launch_shape shape = wl::prepare(how, total);
  total<<<shape.grid, shape.block, shape.shared>>>(source, out.data() + 1, hang);
  wl::check(cudaGetLastError());
  const std::vector<int> sums = out.to_host();
  wl::require(sums[0] == sums[1], "launch gave ", sums[0], " and <<<>>> gave ", sums[1]);
  return sums[0];
}

template <class Call>
std::string message_of(Call call) try {
  call();
  return "nothing was thrown";
} catch (const wl::error& e) {
  return e.what();
}

}  // namespace

extern "C" const library* library_calls() {
  static const library calls = {
#ifdef WARPLINE_CHECKED
      true,
#else
      false,
#endif
      [] { return wl::enable_checks(); },
      [](const std::vector<int>& values) { return sum_twice(values, false); },
      [] { return message_of([] { wl::require_array<int>("keys", nullptr, -1); }); },
      [] { return message_of([] { sum_twice(std::vector<int>(100'000), true); }); }};
  return &calls;
}
