// A sum of mma.sync products whose loads run one step ahead of the tensor cores.
//
// A loop's barrier then falls between the load of a step and its product, so the tensor cores have
// work while the first loads of the next stage are on their way:
//
//     loads      0 1 2 3 | 4 5 6 7 |
//     products     0 1 2 | 3 4 5 6 | 7
#pragma once

#include <warpline/group/detail/trace.cuh>
#include <warpline/mma/detail/by_warps.cuh>

WARPLINE_BEGIN

/// Like `accumulator`, for a loop of many `mma.sync` products of `T` by `U`. It keeps the operands
/// of each product's last instructions in registers, and multiplies them in the next
/// call. The sum is the same. The whole warp makes each call.
template <class Fragment, class T, class U = T>
class carried_accumulator {
  static_assert(
      Fragment::warps == 1,
      "warpline: a carried_accumulator holds a warp_fragment; wgmma runs ahead by itself");

 public:
  /// Starts from zero.
  template <class Group>
  WARPLINE_DEVICE explicit carried_accumulator(const Group& warp) : sum_(warp) {}

  /// Adds `a` times `b`, which are as for `accumulator`, and has read both when it returns.
  template <class A, class B>
  WARPLINE_DEVICE void add(const A& a, const B& b, WARPLINE_SITE) {
    static_assert(!detail::is_sparse<A>, "warpline: a sparse product needs a plain accumulator");
    if constexpr (detail::are_operands<A, B>()) {
      using left = decltype(detail::as_matrix(a));
      if constexpr (detail::is_product<Fragment, left, decltype(warpline::transposed(b))>())
        multiply(a, b, site);
    }
  }

  /// Multiplies what it carries, and returns the sum.
  [[nodiscard]] WARPLINE_DEVICE Fragment wait() {
    if constexpr (WARPLINE_ARCH >= 800) {
      if (carrying_ != 0) multiply_carried();
    }
    carrying_ = 0;
    return sum_;
  }

 private:
  /// The operands for one instruction's K.
  struct step {
    typename detail::packing<T>::word left[Fragment::own_rows / 2][4];
    typename detail::packing<U>::word right[(Fragment::columns + 8) / 16][4];
  };

  template <class A, class B>
  WARPLINE_DEVICE void multiply(const A& a, const B& b, detail::call_site site) {
    const auto left = detail::as_matrix(a);
    const auto right = warpline::transposed(b);
    using L = ::cuda::std::remove_const_t<decltype(left)>;
    static_assert(::cuda::std::is_same_v<typename L::value_type, T> &&
                      ::cuda::std::is_same_v<typename B::value_type, U>,
                  "warpline: a carried_accumulator's operands have its own element type");
    const auto since = detail::trace_now();
    if constexpr (WARPLINE_ARCH >= 800) {
#pragma unroll
      for (int k = 0; k < L::columns; k += mma_traits<T>::depth) {
        step next;
        detail::load_left_step(next.left, sum_, left, k);
#pragma unroll
        for (int n = 0; n < Fragment::columns; n += 16) {
          detail::load_right_step<L>(next.right[n / 16], right, n, k,
                                     detail::fragment_access::lane(sum_));
        }
        // Without this branch, which the compiler cannot see through, ptxas moves the carried
        // products up before the caller's barrier.
        if (k == 0) ptx::compute_now(carrying_);
        if (k > 0 || carrying_ != 0) multiply_carried();
        carried_ = next;
        carrying_ = 1;
      }
    } else {
      detail::fail(site, "", "tensor-core products need a build for sm_80 or newer");
    }
    detail::trace_wait(detail::event::issued_product, since, site);
  }

  WARPLINE_DEVICE void multiply_carried() {
#pragma unroll
    for (int n = 0; n < Fragment::columns; n += 16)
      detail::multiply_step<T, U>(sum_, carried_.left, carried_.right[n / 16], n);
  }

  Fragment sum_;
  step carried_ = {};
  unsigned carrying_ = 0;
};

WARPLINE_END
