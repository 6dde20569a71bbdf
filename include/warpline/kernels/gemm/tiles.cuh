// The tiles that a call compiles, and how many blocks of each fit on a GPU.
#pragma once

#include <array>
#include <map>
#include <tuple>

#include <warpline/kernels/gemm/cost.cuh>
#include <warpline/kernels/gemm/multistage.cuh>
#include <warpline/kernels/gemm/persistent.cuh>
#include <warpline/kernels/gemm/split.cuh>

WARPLINE_BEGIN
namespace kernels::gemm {
namespace detail {

/// Each of these is the fastest on some shapes, by enough to pay for compiling it. Where several
/// have a method, the first runs it.
template <class... Tall>
using usual_tiles_and =
    among<tile<kind::persistent, 128, 256>, tile<kind::persistent, 128, 224>, Tall...,
          tile<kind::split, 16, 64, 2>, tile<kind::split, 32, 64, 2>, tile<kind::split, 64, 64, 2>,
          tile<kind::split, 128, 64>, tile<kind::split, 64, 128>, tile<kind::split, 128, 128>,
          tile<kind::split, 192, 128>, tile<kind::split, 64, 192>, tile<kind::split, 128, 192>,
          tile<kind::multistage, 16, 64>, tile<kind::multistage, 32, 32>,
          tile<kind::multistage, 64, 64>, tile<kind::multistage, 64, 128>,
          tile<kind::multistage, 128, 128>>;

/// For the formats that have too few registers for some of those, or need other widths.
template <class... Large>
using small_tiles_and =
    among<tile<kind::split, 16, 64, 2>, tile<kind::split, 32, 64, 2>, tile<kind::split, 64, 64, 2>,
          tile<kind::split, 64, 128>, tile<kind::multistage, 16, 64>,
          tile<kind::multistage, 32, 32>, tile<kind::multistage, 64, 64>,
          tile<kind::multistage, 64, 128>, Large...>;

template <class Job>
auto default_tiles() {
  using square = tile<kind::split, 128, 128>;
  if constexpr (Job::is_double) {
    return small_tiles_and<tile<kind::persistent, 128, 128>>{};
  } else if constexpr (Job::is_sparse && Job::promotes) {
    return small_tiles_and<square>{};
  } else if constexpr (Job::is_sparse) {
    return small_tiles_and<square, tile<kind::split, 256, 128>, tile<kind::multistage, 128, 128>>{};
  } else if constexpr (Job::promotes || sizeof(typename Job::out) == 1) {
    return small_tiles_and<square, tile<kind::persistent, 128, 256>,
                           tile<kind::persistent, 128, 128>>{};
  } else if constexpr (is_residual<typename Job::ahead> && Job::needs_few_registers) {
    return usual_tiles_and<>{};  // The tall ones have no registers to read a residual ahead.
  } else {
    return usual_tiles_and<tile<kind::persistent, 192, 192>, tile<kind::persistent, 256, 160>>{};
  }
}

inline constexpr int most_in_cluster = 8;

/// For each size of cluster, how many blocks can be resident. It is 0 where they cannot run.
using capacities = ::std::array<int64_t, most_in_cluster + 1>;

/// A `plan` without its type.
template <class Job>
struct compiled_tile {
  kind kernel;
  int rows;
  int columns;
  int least_rows;
  int most_across;
  int most_down;
  int stages;
  capacities (*measure)(cudaStream_t);
  extent (*grid)(const Job&, const method&);
  size_t (*scratch_bytes)(int64_t tiles, int parts);
  void (*launch)(const Job&, const method&, scratch, cudaStream_t);
};

template <class Plan, kind Kernel>
static capacities measure(cudaStream_t stream) {
  capacities resident{};
  const auto kernel = detail::kernel_of(Plan{});
  const bool has_body =
      Kernel == kind::multistage
          ? !wl::has_wgmma() && wl::facts(kernel).arch >= 80
          : wl::has_wgmma() && (Kernel == kind::split || wl::has_register_budgets());
  const int largest = Kernel == kind::persistent ? Plan::most_down : most_in_cluster;
  for (int blocks = 1; has_body && blocks <= largest; ++blocks) {
    resident.at(static_cast<size_t>(blocks)) =
        wl::capacity(Plan::configure(stream).cluster(static_cast<unsigned>(blocks)), kernel);
  }
  return resident;
}

template <class Job, kind Kernel, int Rows, int Columns, int BlocksPerSm>
static compiled_tile<Job> compiled(tile<Kernel, Rows, Columns, BlocksPerSm>) {
  using P = plan<Job, tile<Kernel, Rows, Columns, BlocksPerSm>>;
  return {Kernel,
          Rows,
          Columns,
          P::least_rows,
          P::most_across,
          P::most_down,
          P::stages,
          measure<P, Kernel>,
          P::grid,
          [](int64_t tiles, int parts) {
            return split_scratch<wl::split_k<Rows, Columns, typename Job::sum>>(tiles, parts)
                .layout.bytes();
          },
          [](const Job& job, const method& m, scratch room, cudaStream_t stream) {
            detail::launch(P{}, job, m, room, stream);
          }};
}

static inline machine machine_of(int sms) {
  int device = 0;
  wl::check(cudaGetDevice(&device), "finding the current GPU");
  const auto ask = [&](cudaDeviceAttr what) {
    int value = 0;
    wl::check(cudaDeviceGetAttribute(&value, what, device), "reading the GPU's clocks");
    return static_cast<double>((::std::max)(value, 1));
  };
  const int arch = wl::facts().arch;
  const bool for_data_centres = arch == 80 || arch == 90 || arch == 100;
  // Memory moves its bus's width twice in each of its own cycles.
  return {sms, wl::has_wgmma() ? 2048.0 : (for_data_centres ? 1024.0 : 256.0),
          ask(cudaDevAttrMemoryClockRate) * ask(cudaDevAttrGlobalMemoryBusWidth) / 4 /
              ask(cudaDevAttrClockRate)};
}

template <class Job, size_t Count>
struct catalogue {
  machine gpu;
  ::std::array<compiled_tile<Job>, Count> tiles;
  ::std::array<capacities, Count> resident;
};

/// Asking CUDA takes many times a launch, so each thread remembers the answers.
template <class Job, class... Tiles>
static const auto& catalogue_for(among<Tiles...>, cudaStream_t stream) {
  using known = catalogue<Job, sizeof...(Tiles)>;
  thread_local ::std::map<::std::pair<const wl::device_facts*, int>, known> remembered;
  const ::std::pair key(&wl::facts(), wl::sms_of(stream));
  if (const auto found = remembered.find(key); found != remembered.end()) return found->second;
  using first = plan<Job, ::std::tuple_element_t<0, ::std::tuple<Tiles...>>>;
  const int arch = wl::facts(detail::kernel_of(first{})).arch;
  wl::require(arch >= 80, "gemm needs a build for sm_80 or newer");
  wl::require(arch >= 89 || !Job::is_sparse || !Job::traits::has_narrow_sums,
              "a sparse fp8 gemm needs a build for sm_89 or newer");
  known all{detail::machine_of(key.second), {detail::compiled<Job>(Tiles{})...}, {}};
  for (size_t i = 0; i < sizeof...(Tiles); ++i) {
    compiled_tile<Job>& t = all.tiles[i];
    all.resident[i] = t.measure(stream);
    for (size_t j = 0; j < i; ++j) {
      const compiled_tile<Job>& earlier = all.tiles[j];
      if (all.resident[j][1] > 0 && earlier.kernel == t.kernel && earlier.columns == t.columns &&
          earlier.least_rows <= t.least_rows)
        t.least_rows = (::std::max)(t.least_rows, earlier.rows + Job::row_step);
    }
  }
  return remembered.emplace(key, all).first->second;
}

}  // namespace detail
}  // namespace kernels::gemm
WARPLINE_END
