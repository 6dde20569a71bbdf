// Every combination of a type and an operator that has no meaning. Each must be one assertion that
// starts with "warpline:", and there may be no other error.
// expected errors: 58
#include "generated/types.cuh"

namespace wl = warpline;
namespace cg = cooperative_groups;
using namespace types;

template <class T, class Op>
__global__ void combine(T* x) {
  *x = wl::reduce(cg::this_thread_block(), *x, Op{});
}

template <class T>
__global__ void update(T* x) {
  wl::atomic_add_keyed(x, x[1]);
  wl::atomic_max(x, x[1]);
}

enum class colour : unsigned char { red };

void instantiate() {
  const auto plain = [](auto type, auto op) {
    (void)combine<typename decltype(type)::type, decltype(op)>;
  };
  const auto with_index = [](auto type, auto op) {
    (void)combine<wl::indexed<typename decltype(type)::type>, decltype(op)>;
  };
  each_combination(floats{}, bitwise{}, plain);
  each_combination(pairs{}, bitwise{}, plain);
  each_combination(pairs{}, arg_extremes{}, with_index);
  each_combination(list<float2, __nv_fp8_e4m3>{}, sums{}, plain);
  each_combination(list<float2, __nv_fp8_e4m3>{}, extremes{}, plain);
  each_combination(list<float2, __nv_fp8_e4m3>{}, bitwise{}, plain);
  each_combination(list<colour, int*>{}, sums{}, plain);
  each_combination(list<colour, int*>{}, bitwise{}, plain);
  each_combination(list<int, float>{}, arg_extremes{}, plain);
  (void)combine<float, decltype(wl::elementwise(wl::plus{}))>;
  (void)combine<cuda::std::array<float, 2>, wl::plus>;
  (void)update<bool>;
  (void)update<__int128>;
}
