// The k nearest points to each query, written from the manual. A tf32 product gives the distances
// to a tile of points, and a warp's top-k merges them with the best so far.
#include <cmath>

#include "support/guarded.cuh"
#include "support/matrices.cuh"

namespace {

using NewcomerNearest = tensor_test;

constexpr int k = 5;
constexpr int side = 64;
constexpr int depth = 32;
using matrix = wl::swizzled_tile<wl::tf32, 128, side, depth>;
using source = wl::source<matrix, wl::any_alignment>;
using neighbour = wl::indexed<float>;
using roles = wl::roles<wl::producer<1>, wl::consumer<4>>;

struct operands {
  matrix queries, points;
};
using ring = wl::pipeline<2, roles, operands>;

struct storage {
  ring loads;
  wl::tile<float, side, side> dots;
  neighbour best[side][k];
};

/// One warp for each point.
__global__ void squared_norms(const float* points, int dimensions, float* norms) {
  const auto warp = wl::block_team<1>();
  const float* const point = points + (int64_t{blockIdx.x} * dimensions);
  float sum = 0;
  wl::for_each(warp, dimensions, [&](int i) { sum += point[i] * point[i]; });
  sum = wl::reduce(warp, sum, wl::plus{});
  if (threadIdx.x == 0) norms[blockIdx.x] = sum;
}

/// Orders by |p|^2 - 2 q.p, which differs from the squared distance by a constant of the query.
/// Where there are fewer than k points, the other ids are -1.
__global__ void __launch_bounds__(roles::threads, 1)
    nearest(const __grid_constant__ source queries, const __grid_constant__ source points,
            const float* norms, int* ids) {
  storage& shared = wl::dynamic_shared<storage>();
  const int top = blockIdx.x * side;
  const int rows = min(side, static_cast<int>(queries.extent(0)) - top);
  const int count = points.extent(0);
  const int steps = points.tiles(1);
  shared.loads.run(
      [&](ring::producer& producer) {
        for (int first = 0; first < count; first += side) {
          for (int step = 0; step < steps; ++step) {
            auto slot = producer.acquire();
            slot.load(&operands::queries, queries, {top, step * depth});
            slot.load(&operands::points, points, {first, step * depth});
          }
        }
      },
      [&](ring::consumer& consumer) {
        const auto team = consumer.team();
        const auto warp = cg::tiled_partition<32>(cg::this_thread_block());
        const int lane = warp.thread_rank();
        for (int first = 0; first < count; first += side) {
          wl::accumulator<wl::warpgroup_fragment<side, side>, ring::stage> sum(team);
          for (auto& s : consumer.stages(steps))
            sum.add(s->queries, wl::transposed(s->points), cuda::std::move(s));
          wl::store_fragment(shared.dots, 0, 0, sum.wait());
          team.sync();  // A warp reads rows that the others stored.

          const int kept = min(k, first);
          const int fresh = min(side, count - first);
          for (int row = team.warp_rank(); row < rows; row += 4) {
            const auto candidates = wl::make_items<3>(warp, kept + fresh, [&](int at) {
              if (at >= fresh) return shared.best[row][at - fresh];
              return neighbour{norms[first + at] - (2 * shared.dots(row, at)), first + at};
            });
            const auto best = wl::top_k<k>(warp, candidates, wl::ascending{});
            const neighbour own = best[lane % k];
            warp.sync();  // Other lanes may still be reading the row's old best.
            if (lane < k) shared.best[row][lane] = own;
            if (lane < k && first + side >= count) ids[((top + row) * k) + lane] = own.index;
          }
          team.sync();  // The next tile's dots must not replace those that are being read.
        }
      });
}

/// Small whole numbers are exact in tf32, and give many ties, which the lowest id wins.
void check_with(int queries, int points, int dimensions, bool whole) {
  SCOPED_TRACE(testing::Message() << queries << " queries, " << points << " points, " << dimensions
                                  << " dimensions, whole " << whole);
  auto q = random_floats(queries * dimensions, -2, 2, 1);
  auto p = random_floats(points * dimensions, -2, 2, 2);
  if (whole) {
    for (float& v : q) v = std::round(v);
    for (float& v : p) v = std::round(v);
  }
  const guarded<float> device_q(q, 0);
  const guarded<float> device_p(p, 0);
  const guarded<float> norms(points, 0);
  const guarded<int> ids(std::vector<int>(queries * k, -2), 0);
  const auto describe = [&](const float* data, int rows) {
    return wl::make_source<matrix, wl::any_alignment>(wl::as_tf32(data), rows, dimensions,
                                                      dimensions);
  };
  run(blocks(points, 32), squared_norms, device_p.data(), dimensions, norms.data());
  run(wl::config().grid(wl::ceil_div(queries, side)).shared<storage>().roles<roles>(), nearest,
      describe(device_q.data(), queries), describe(device_p.data(), points), norms.data(),
      ids.data());
  const auto got = ids.to_host();

  // Each factor loses at most 2^-10 of itself, so a score is off by at most 2^-8 |q| |p|.
  const double slack = 2 * (4.0 * dimensions) / 256;
  const int found = std::min(k, points);
  for (int row = 0; row < queries; ++row) {
    std::vector<double> distances(points);
    for (int i = 0; i < points; ++i) {
      for (int d = 0; d < dimensions; ++d) {
        const double apart = double{q[(row * dimensions) + d]} - p[(i * dimensions) + d];
        distances[i] += apart * apart;
      }
    }
    std::vector<int> want(points);
    std::iota(want.begin(), want.end(), 0);
    std::partial_sort(want.begin(), want.begin() + found, want.end(), [&](int a, int b) {
      return distances[a] < distances[b] || (distances[a] == distances[b] && a < b);
    });
    const int* const own = &got[row * k];
    for (int j = 0; j < k; ++j) {
      SCOPED_TRACE(testing::Message() << "query " << row << ", neighbour " << j);
      if (whole || j >= found) {
        ASSERT_EQ(own[j], j < found ? want[j] : -1);
      } else {
        ASSERT_TRUE(own[j] >= 0 && own[j] < points) << own[j];
        ASSERT_EQ(std::count(own, own + k, own[j]), 1);
        ASSERT_NEAR(distances[own[j]], distances[want[j]], slack);
      }
    }
  }
}

void check(int queries, int points, int dimensions) {
  for (const bool whole : {true, false}) check_with(queries, points, dimensions, whole);
}

TEST_F(NewcomerNearest, WholeTiles) { check(128, 256, 96); }

TEST_F(NewcomerNearest, RaggedTiles) {
  check(1, 65, 4);
  check(67, 333, 100);
}

TEST_F(NewcomerNearest, UnalignedRows) {
  for (const int dimensions : {1, 3, 37, 70}) check(65, 191, dimensions);
}

TEST_F(NewcomerNearest, FewPoints) {
  for (const int points : {1, k - 1, k, k + 1}) check(9, points, 8);
}

TEST_F(NewcomerNearest, ManyPoints) { check(20, 5003, 12); }

}  // namespace
