// Over seeded random configs, our capacity and occupancy equal CUDA's own answer.
#include "support/green_context.cuh"

namespace {

using LaunchConfigs = gpu_test;

/// Keeps about `Values` registers busy. CUDA is asked about the `Twin`, whose attributes the test
/// sets, so that the library's kernel stays as it was compiled.
template <int Bound, int Values, int StaticBytes, int LastBarrier, bool Twin>
__global__ void __launch_bounds__(Bound) subject(wl::grid_barrier* barrier, float* data) {
  if (barrier != nullptr) barrier->open(cg::this_grid()).sync();
  if (data == nullptr) return;
  __shared__ float fixed[(StaticBytes / 4) + 1];
  float held[Values];
  for (int i = 0; i < Values; ++i) held[i] = data[(i * blockDim.x) + threadIdx.x];
  fixed[threadIdx.x] = held[0];
  wl::named_barrier<LastBarrier, 32>::sync();
  for (int i = 0; i < Values; ++i) data[i + threadIdx.x] = held[i] * fixed[i];
}

using kernel = void (*)(wl::grid_barrier*, float*);
struct twins {
  kernel ours;
  kernel theirs;
};

template <int... Shape>
twins twins_of() {
  return {subject<Shape..., false>, subject<Shape..., true>};
}

struct drawn {
  twins code;
  int threads;
  size_t shared;
  int carve_out;
  unsigned cluster;

  explicit drawn(unsigned seed) {
    const twins all[] = {twins_of<1024, 1, 0, 1>(), twins_of<128, 8, 4000, 1>(),
                         twins_of<1024, 40, 20000, 4>(), twins_of<512, 90, 100, 15>(),
                         twins_of<256, 180, 40000, 9>()};
    std::mt19937 engine(seed);
    code = all[engine() % std::size(all)];
    threads = static_cast<int>(1 + (engine() % (32U << engine() % 6)));
    shared = engine() % (size_t{256} << engine() % 11);
    carve_out = engine() % 2 == 0 ? -1 : static_cast<int>(engine() % 101);
    cluster = compiled_arch() >= 90 && engine() % 3 == 0 ? 2 + (engine() % 7) : 1;
  }

  wl::config config(cudaStream_t queue) const {
    auto how = wl::config(queue).block(threads).shared(shared).cluster(cluster);
    return carve_out < 0 ? how : how.carve_out(carve_out);
  }

  /// 0 for a block that CUDA would not launch.
  int blocks_per_sm() const {
    cudaFuncAttributes a{};
    wl::check(cudaFuncGetAttributes(&a, code.theirs));
    const size_t room = wl::facts().shared_per_block - a.sharedSizeBytes;
    if (threads > a.maxThreadsPerBlock || shared > room) return 0;
    wl::check(cudaFuncSetAttribute(code.theirs, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                   static_cast<int>(room)));
    wl::check(cudaFuncSetAttribute(code.theirs, cudaFuncAttributePreferredSharedMemoryCarveout,
                                   carve_out));
    int count = 0;
    wl::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&count, code.theirs, threads, shared));
    return count;
  }

  int64_t capacity(cudaStream_t queue, int sms) const {
    const int per_sm = blocks_per_sm();
    if (cluster == 1 || per_sm == 0) return int64_t{per_sm} * sms;
    cudaLaunchAttribute dims{};
    dims.id = cudaLaunchAttributeClusterDimension;
    dims.val.clusterDim = {cluster, 1, 1};
    const cudaLaunchConfig_t one{dim3(cluster), dim3(threads), shared, queue, &dims, 1};
    int clusters = 0;
    wl::check(cudaOccupancyMaxActiveClusters(&clusters, code.theirs, &one));
    return int64_t{clusters} * cluster;
  }

  friend std::ostream& operator<<(std::ostream& out, const drawn& d) {
    return out << d.threads << " threads, " << wl::facts(d.code.ours).registers << " registers, "
               << d.shared << " + " << wl::facts(d.code.ours).static_shared << " bytes, carve-out "
               << d.carve_out << ", cluster " << d.cluster;
  }
};

void expect_cudas_answers(cudaStream_t queue, int sms) {
  const wl::workspace<wl::grid_barrier> barrier;
  ASSERT_EQ(wl::sms_of(queue), sms);
  int wrong = 0;
  for (unsigned seed = 0; seed < static_cast<unsigned>(repetitions(2000)) && wrong < 10; ++seed) {
    const drawn d(seed);
    const wl::config how = d.config(queue);
    const auto ours =
        std::tuple(wl::occupancy(how, d.code.ours).blocks_per_sm, wl::capacity(how, d.code.ours),
                   wl::can_launch(wl::config(how).fill_device(), d.code.ours));
    const auto theirs =
        std::tuple(d.blocks_per_sm(), d.capacity(queue, sms), d.capacity(queue, sms) > 0);
    EXPECT_EQ(ours, theirs) << "seed " << seed << ": " << d;
    wrong += ours != theirs ? 1 : 0;
    // The last word is the hardware's: a grid barrier ends only if all blocks are resident.
    if (seed % 4 == 0 && ours == theirs && std::get<bool>(ours)) {
      wl::launch(wl::config(how).fill_device().cooperative(), d.code.ours, barrier.get(), nullptr);
      ASSERT_NO_THROW(wl::synchronize(queue)) << "seed " << seed << ": " << d;
    }
  }
}

TEST_F(LaunchConfigs, OnTheWholeGpu) { expect_cudas_answers(nullptr, wl::facts().sms); }

TEST_F(LaunchConfigs, TheShapeOfAClusterDoesNotChangeTheCapacity) {
  if (compiled_arch() < 90) GTEST_SKIP() << "needs clusters";
  const kernel code = subject<256, 8, 0, 1, false>;
  const int64_t in_a_line = wl::capacity(wl::config().block(128).cluster(4), code);
  EXPECT_GT(in_a_line, 0);
  EXPECT_EQ(wl::capacity(wl::config().block(128).cluster({2, 2}), code), in_a_line);
}

TEST_F(LaunchConfigs, OnAStreamOfAGreenContext) {
  const green_context part(24);
  expect_cudas_answers(part.stream(), part.sms());
}

}  // namespace
