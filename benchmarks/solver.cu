// Conjugate gradients for Poisson's equation on a square: two grid-wide sums in each iteration.
#include <numeric>

#include "support/bench.cuh"
#include "support/grid_sums.cuh"

namespace {

constexpr int most_threads = 1024;
constexpr int iterations = 100;

/// Vectors of `side` x `side` unknowns. The directions of two iterations are kept, so that the new
/// one can be formed where it is read, which saves every contender a barrier.
struct vectors {
  int side;
  double* x;
  double* residual;
  double* product;
  double* directions;
};

template <class Body>
__device__ double sum_over_own(const vectors& s, Body body) {
  double sum = 0;
  wl::for_each(cg::this_grid(), s.side * s.side, [&](int i) { sum += body(i); });
  return sum;
}

/// Returns this thread's share of the residual's squared norm, as `descend` does.
__device__ double start(const vectors& s) {
  return sum_over_own(s, [&](int i) {
    s.x[i] = s.directions[i] = 0;
    const double r = s.residual[i] = bench::unit_float(i) - 0.5;
    return r * r;
  });
}

/// Forms the next direction and multiplies it by the matrix. Returns a share of their dot product.
__device__ double multiply(const vectors& s, int iteration, double beta) {
  const int count = s.side * s.side;
  const double* const before = s.directions + (iteration % 2 == 0 ? 0 : count);
  double* const now = s.directions + (iteration % 2 == 0 ? count : 0);
  const auto direction = [&](bool inside, int i) {
    return inside ? fma(beta, before[i], s.residual[i]) : 0;
  };
  return sum_over_own(s, [&](int i) {
    const int column = i % s.side;
    const double own = direction(true, i);
    const double around = direction(column > 0, i - 1) + direction(column + 1 < s.side, i + 1) +
                          direction(i >= s.side, i - s.side) +
                          direction(i + s.side < count, i + s.side);
    now[i] = own;
    return own * (s.product[i] = (4 * own) - around);
  });
}

__device__ double descend(const vectors& s, int iteration, double alpha) {
  const double* const now = s.directions + (iteration % 2 == 0 ? s.side * s.side : 0);
  return sum_over_own(s, [&](int i) {
    const double x = fma(alpha, now[i], s.x[i]);
    const double r = fma(-alpha, s.product[i], s.residual[i]);
    s.x[i] = x;
    s.residual[i] = r;
    return r * r;
  });
}

template <class Sum>
__global__ void __launch_bounds__(most_threads) solve(vectors s, typename Sum::memory memory) {
  Sum sum(memory);
  double norm = sum(start(s));
  double beta = 0;
  for (int i = 0; i < iterations; ++i) {
    const double next = sum(descend(s, i, norm / sum(multiply(s, i, beta))));
    beta = next / norm;
    norm = next;
  }
}

/// Between launches: each block's share of the two sums, and the norms of two iterations.
struct carried {
  double* norm_shares;
  double* dot_shares;
  double* norms;
};

__global__ void __launch_bounds__(most_threads) start_kernel(vectors s, carried c) {
  bench::write_block_sum(c.norm_shares, start(s));
}

__global__ void __launch_bounds__(most_threads) multiply_kernel(vectors s, carried c, int i) {
  const double last = i == 0 ? INFINITY : c.norms[(i + 1) % 2];
  const double norm = bench::sum_of_blocks(c.norm_shares);
  if (cg::this_grid().thread_rank() == 0) c.norms[i % 2] = norm;
  bench::write_block_sum(c.dot_shares, multiply(s, i, norm / last));
}

__global__ void __launch_bounds__(most_threads) descend_kernel(vectors s, carried c, int i) {
  const double norm = c.norms[i % 2];
  bench::write_block_sum(c.norm_shares, descend(s, i, norm / bench::sum_of_blocks(c.dot_shares)));
}

std::vector<double> solved_on_the_host(int side) {
  const int count = side * side;
  std::vector<double> x(count);
  std::vector<double> r(count);
  std::vector<double> q(count);
  for (int i = 0; i < count; ++i) r[i] = bench::unit_float(i) - 0.5;
  auto p = r;
  const auto dot = [](const auto& a, const auto& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  for (int iteration = 0; iteration < iterations; ++iteration) {
    for (int i = 0; i < count; ++i) {
      q[i] = (4 * p[i]) - (i % side > 0 ? p[i - 1] : 0) - (i % side + 1 < side ? p[i + 1] : 0) -
             (i >= side ? p[i - side] : 0) - (i + side < count ? p[i + side] : 0);
    }
    const double norm = dot(r, r);
    const double alpha = norm / dot(p, q);
    for (int i = 0; i < count; ++i) {
      x[i] += alpha * p[i];
      r[i] -= alpha * q[i];
    }
    const double beta = dot(r, r) / norm;
    for (int i = 0; i < count; ++i) p[i] = r[i] + (beta * p[i]);
  }
  return x;
}

void poisson(int side) {
  const size_t count = static_cast<size_t>(side) * side;
  const wl::buffer<double> x(count);
  const wl::buffer<double> others(4 * count);
  const vectors s{side, x.data(), others.data(), others.data() + count,
                  others.data() + (2 * count)};
  const size_t most = size_t{2} * wl::facts().sms;
  const wl::workspace<wl::grid_scratch<double>> scratch;
  const wl::buffer<double> shares((2 * most) + 2);
  const carried c{shares.data(), shares.data() + most, shares.data() + (2 * most)};

  // Each contender takes its best shape of grid.
  const auto tuned = [&](const char* name, auto enqueue) {
    std::vector<bench::contender> offered;
    for (const auto& [limit, threads] :
         {std::pair{most / 2, 512}, {most, 512}, {most / 2, most_threads}}) {
      const auto how =
          wl::config().grid(std::min(limit, wl::ceil_div(count, threads))).block(threads);
      offered.push_back(bench::replayed(
          {name, [&](cudaStream_t stream) { enqueue(wl::config(how).stream(stream)); }}));
    }
    return bench::fastest(offered);
  };
  const auto ours = [&](wl::config how) {
    wl::launch(how.cooperative(), solve<bench::our_grid_sum>, s, scratch.get());
  };
  const auto synced = [&](wl::config how) {
    wl::launch(how.cooperative(), solve<bench::cg_grid_sum>, s, shares.data());
  };
  const auto separate = [&](const wl::config& how) {
    wl::launch(how, start_kernel, s, c);
    for (int i = 0; i < iterations; ++i) {
      wl::launch(how, multiply_kernel, s, c, i);
      wl::launch(how, descend_kernel, s, c, i);
    }
  };
  const auto want = solved_on_the_host(side);
  const auto verify = [&] {
    const auto got = x.to_host();
    return std::equal(got.begin(), got.end(), want.begin(),
                      [](double a, double b) { return std::abs(a - b) < 1e-7; });
  };
  bench::measure({{tuned(bench::our_grid_sum::name, ours), tuned(bench::cg_grid_sum::name, synced),
                   tuned("separate_launches", separate)},
                  bench::zeroing(x),
                  verify,
                  bench::l2::warm,
                  iterations});
}

const bench::family family([] {
  bench::add("conjugate_gradients_f64/100x100", [] { poisson(100); });
  bench::add("conjugate_gradients_f64/500x500", [] { poisson(500); });
});

}  // namespace
