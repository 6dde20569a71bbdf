// Registers that wgmma goes on reading after it has been issued, which the compiler does not know.
#pragma once

#include <warpline/mma/fragment.cuh>
#include <warpline/ptx/wgmma.cuh>

WARPLINE_BEGIN
namespace detail {

/// Assigning to them or destroying them first waits for the warpgroup's products, if one that was
/// left in flight is reading them.
template <class Word, int Count>
class operand_registers {
 public:
  /// A copy, which no product is reading. It never waits.
  WARPLINE_DEVICE operand_registers(const operand_registers& other) : rank_(other.rank_) {
#pragma unroll
    for (int i = 0; i < Count; ++i) values_[i] = other.values_[i];
  }

  // NOLINTNEXTLINE(bugprone-unhandled-self-assignment): copying registers onto themselves is harmless.
  WARPLINE_DEVICE operand_registers& operator=(const operand_registers& other) {
    wait_if_in_flight();
    if constexpr (::cuda::std::is_same_v<Word, unsigned>) {
      ptx::copy_in_place(values_, other.values_);
    } else {
#pragma unroll
      for (int i = 0; i < Count; ++i) values_[i] = other.values_[i];
    }
    rank_ = other.rank_;
    return *this;
  }

  WARPLINE_DEVICE ~operand_registers() { wait_if_in_flight(); }

 protected:
  friend struct fragment_access;
  WARPLINE_DEVICE explicit operand_registers(int rank) : rank_(rank) {}

  WARPLINE_DEVICE void wait_if_in_flight() {
    if (in_flight_) ptx::wgmma_wait<0>();
    in_flight_ = false;
  }

  Word values_[Count];
  int rank_;
  mutable bool in_flight_ = false;
};

}  // namespace detail
WARPLINE_END
