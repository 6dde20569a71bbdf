// The top k of each row, beside CUB. CUB takes one row, and leaves its k in any order.
#include <cuda/version>

#if CCCL_VERSION >= 3005000
#include <cub/device/device_topk.cuh>
#include <cuda/iterator>
#endif

#include <warpline/kernels/top_k.cuh>
#include "support/bench.cuh"

namespace {

namespace top_k = wl::kernels::top_k;

enum class content : unsigned char {
  normal,
  uniform,
  equal,
  last_bit,
  ascending,
  descending,
  periodic,  // The best lie in few runs, which a sample would miss.
  clusters,  // Rare outliers at every scale, so that bins of equal width separate little.
};

struct job {
  int64_t rows;
  int64_t columns;
  int k;
};

__global__ void fill(float* x, job j, content kind) {
  wl::for_each(cg::this_grid(), j.rows * j.columns, [&](int64_t i) {
    const auto column = static_cast<unsigned>(i % j.columns);
    const unsigned bits = bench::mix(2 * i);
    const auto above_one = [](unsigned steps) { return __uint_as_float(0x3f800000U + steps); };
    switch (kind) {
      case content::normal:
        x[i] = sqrtf(-2 * logf(1 - bench::unit_float(2 * i))) *
               cospif(2 * bench::unit_float((2 * i) + 1));
        break;
      case content::uniform:
        x[i] = bench::unit_float(i);
        break;
      case content::equal:
        x[i] = 1;
        break;
      case content::last_bit:
        x[i] = above_one(bits % 2);
        break;
      case content::ascending:
        x[i] = above_one(column);
        break;
      case content::descending:
        x[i] = above_one(0U - column);
        break;
      case content::periodic:
        x[i] = above_one((column % 65'537 < 64 ? 256 : 0) + (bits % 256));
        break;
      default:
        x[i] = above_one(bits % 499 == 0 ? 1U << (bits / 499 % 30) : bits % 256);
    }
  });
}

/// Counts in `ahead` the elements of a row that are greater than the least of its result.
__global__ void count_greater(const float* x, job j, const float* least, unsigned* ahead) {
  wl::for_each(cg::this_grid(), j.rows * j.columns, [&](int64_t i) {
    if (x[i] > least[i / j.columns]) atomicAdd(ahead + (i / j.columns), 1);
  });
}

__global__ void count_mismatches(const float* x, job j, const float* values, const int* indices,
                                 unsigned* wrong) {
  wl::for_each(cg::this_grid(), j.rows * j.k, [&](int64_t i) {
    const int column = indices[i];
    if (column < 0 || column >= j.columns || x[(i / j.k * j.columns) + column] != values[i])
      atomicAdd(wrong, 1);
  });
}

/// Whether each row's result is k different elements, in any order, and omits no greater one.
bool is_top(const float* x, job j, const wl::buffer<float>& values,
            const wl::buffer<int>& indices) {
  const auto got = values.to_host();
  auto columns = indices.to_host();
  std::vector<float> least(j.rows);
  std::vector<unsigned> greater(j.rows + 1);
  for (int64_t row = 0; row < j.rows; ++row) {
    const auto first = got.begin() + (row * j.k);
    least[row] = *std::min_element(first, first + j.k);
    greater[row] = std::count_if(first, first + j.k, [&](float v) { return v > least[row]; });
    const auto own = columns.begin() + (row * j.k);
    std::sort(own, own + j.k);
    if (std::adjacent_find(own, own + j.k) != own + j.k) return false;
  }
  const wl::buffer<float> bounds(least);
  const wl::buffer<unsigned> counts(j.rows + 1);  // The last counts mismatches.
  const auto how = wl::config().block(256).fill_device();
  wl::launch(how, count_greater, x, j, bounds.data(), counts.data());
  wl::launch(how, count_mismatches, x, j, values.data(), indices.data(), counts.data() + j.rows);
  return counts.to_host() == greater;
}

void select_largest(job j, content kind) {
  const wl::buffer<float> in(j.rows * j.columns);
  const wl::buffer<float> values(j.rows * j.k);
  const wl::buffer<int> indices(j.rows * j.k);
  const wl::buffer<char> scratch(top_k::scratch_bytes<float>(j.rows, j.columns, j.k));
  wl::launch(wl::config().block(256).fill_device(), fill, in.data(), j, kind);
  wl::synchronize();
  std::vector<bench::contender> all{{"warpline", [&](cudaStream_t s) {
                                       top_k::largest(in.data(), j.rows, j.columns, j.columns, j.k,
                                                      values.data(), indices.data(), scratch.data(),
                                                      scratch.size(), s);
                                     }}};
#if CCCL_VERSION >= 3005000
  const auto by_cub = [&](void* temporary, size_t& bytes, cudaStream_t s) {
    const cuda::std::execution::env how{
        cuda::stream_ref{s}, cuda::execution::require(cuda::execution::determinism::not_guaranteed,
                                                      cuda::execution::output_ordering::unsorted)};
    wl::check(cub::DeviceTopK::MaxPairs(temporary, bytes, in.data(), values.data(),
                                        cuda::make_counting_iterator(0), indices.data(),
                                        static_cast<int>(j.columns), j.k, how));
  };
  size_t bytes = 0;
  by_cub(nullptr, bytes, nullptr);
  const wl::buffer<char> temporary(bytes);
  if (j.rows == 1)
    all.push_back({"cub", [&](cudaStream_t s) { by_cub(temporary.data(), bytes, s); }});
#endif
  bench::measure({all, bench::zeroing(values),
                  [&] { return is_top(in.data(), j, values, indices); }, bench::l2::cold, 1,
                  bench::bound::read, static_cast<double>(in.bytes())});
}

const bench::family family([] {
  const auto add = [](const std::string& name, job j, content kind = content::normal) {
    bench::add("top_k_f32/" + name, [=] { select_largest(j, kind); });
  };
  constexpr job small{1, 131'072, 50};
  constexpr job large{1, 64 * bench::mib, 1024};
  add("50_of_131072", small);
  add("2048_of_131072", {1, 131'072, 2048});
  add("1024_of_64Mi", large);
  add("1024_of_640Mi", {1, 640 * bench::mib, 1024});
  add("8_of_256_in_256Ki_rows", {262'144, 256, 8});
  add("8_of_4096_in_16Ki_rows", {16'384, 4096, 8});
  add("1024_of_4096_in_2Ki_rows", {2048, 4096, 1024});
  add("50_of_131072_in_1Ki_rows", {1024, 131'072, 50});
  for (const auto& [name, kind] :
       {std::pair{"uniform", content::uniform}, std::pair{"equal", content::equal},
        std::pair{"last_bit", content::last_bit}, std::pair{"ascending", content::ascending},
        std::pair{"descending", content::descending}, std::pair{"periodic", content::periodic},
        std::pair{"clusters", content::clusters}}) {
    add(std::string("50_of_131072_") + name, small, kind);
    add(std::string("1024_of_64Mi_") + name, large, kind);
  }
  bench::add_shapes("top_k_f32", "ROWSxCOLUMNSxK", [](const bench::shape& s) -> bench::case_body {
    if (s[1] > 1 << 30 || s[2] > std::min(s[1], top_k::max_k))
      throw std::invalid_argument("COLUMNS must be at most 2^30, and K at most COLUMNS and 2048");
    return [s] { select_largest({s[0], s[1], s[2]}, content::normal); };
  });
});

}  // namespace
