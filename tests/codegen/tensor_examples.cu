// Instantiates the GEMM and attention kernels, which must neither spill nor be serialised.
#include <cuda_fp8.h>

#include <attention/attention.cuh>
#include <gemm/gemm.cuh>
#include <gemm/ping_pong.cuh>
#include <gemm/specialized.cuh>

using bfloat = __nv_bfloat16;

void multiply(const gemm::problem<bfloat>& p) {
  namespace library = warpline::kernels::gemm;
  using library::kind;
  using library::tile;
#if defined(WARPLINE_CHECKED) || defined(WARPLINE_TRACED)
  using largest = library::among<tile<kind::persistent, 128, 256>, tile<kind::split, 256, 128>>;
  gemm::multiply(p, nullptr, largest{});
#else
  gemm::multiply(p, nullptr);
  // The options that take the most registers, on the tile that has the fewest to spare.
  gemm::multiply(p, nullptr, library::among<tile<kind::persistent, 128, 256>>{}, library::groups{},
                 library::bias{p.a}, library::silu{}, library::residual{p.a, 0});
  library::multiply(library::problem<bfloat>{}, nullptr, library::residual{p.a, 0},
                    library::among<tile<kind::persistent, 256, 128>>{});
  library::multiply(
      library::problem<__nv_fp8_e4m3>{}, nullptr, library::block_scales{},
      library::among<tile<kind::persistent, 128, 256>, tile<kind::split, 128, 128>>{});
  library::multiply(library::problem<bfloat>{}, nullptr, library::sparse{},
                    library::among<tile<kind::split, 256, 128>>{});
#endif
  gemm::persistent::multiply(p, nullptr);
  gemm::specialized::multiply(p, nullptr);
  gemm::ping_pong::multiply(p, nullptr);
}

void attend(attention::tensor<const bfloat> in, attention::tensor<bfloat> out,
            const attention::problem& p) {
  attention::forward(in, in, in, out, nullptr, p, nullptr);
#if !defined(WARPLINE_CHECKED) && !defined(WARPLINE_TRACED)
  warpline::kernels::attention::backward(in, in, in, in, nullptr, {in, out, out, out}, p, nullptr,
                                         0, nullptr);
#endif
}
