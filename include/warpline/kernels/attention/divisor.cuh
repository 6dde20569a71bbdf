// Division by a number that is known before the launch.
#pragma once

#include <warpline/kernels/detail/primitives.cuh>

WARPLINE_BEGIN
namespace kernels::attention {
namespace detail {

/// Divides numbers below 2^31 in two instructions, where `/` takes about 25.
class divisor {
 public:
  __host__ __device__ explicit divisor(int by) : by_(by > 0 ? by : 1) {
    while (uint64_t{1} << (shift_ - 31) < by_) ++shift_;
    factor_ = static_cast<unsigned>(((uint64_t{1} << shift_) + by_ - 1) / by_);
  }

  __device__ int value() const { return static_cast<int>(by_); }
  __device__ int quotient(unsigned x) const {
    return static_cast<int>((uint64_t{x} * factor_) >> shift_);
  }
  __device__ int remainder(unsigned x) const { return static_cast<int>(x - (quotient(x) * by_)); }

 private:
  unsigned by_;
  unsigned shift_ = 31;
  unsigned factor_ = 0;
};

}  // namespace detail
}  // namespace kernels::attention
WARPLINE_END
