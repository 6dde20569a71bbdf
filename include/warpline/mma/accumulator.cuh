// Sums of matrix products on the tensor cores.
#pragma once

#include <warpline/group/detail/trace.cuh>
#include <warpline/mma/detail/by_warpgroup.cuh>
#include <warpline/mma/detail/by_warps.cuh>
#include <warpline/ptx/copy.cuh>
#include <warpline/ptx/target_warning.cuh>

WARPLINE_BEGIN

/// Stands for the stage where there is none: the caller leaves the tiles alone until `wait`.
struct no_stage {};

/// Accumulators that share one know the order of their products, so that the `wait` of one leaves
/// the later products of the others in flight.
class mma_order {
  template <class, class>
  friend class accumulator;
  unsigned started_ = 0;
};

/// A `Fragment` that the tensor cores add products to. Only `wait` shows its values. `Stage` is the
/// `pipeline::stage` that its products read. The whole warp or warpgroup makes each call.
///
/// In a product, `a` is rows x K and `b` is K x columns, of types that `mma_traits` allows. Each is
/// a swizzled tile or a view of one, and `a` may be a `packed_fragment` or `sparse`.
template <class Fragment, class Stage = no_stage>
class accumulator {
  static constexpr bool asynchronous = detail::by_wgmma<Fragment>;

 public:
  /// Starts from zero.
  template <class Group>
  WARPLINE_DEVICE explicit accumulator(const Group& group) : sum_(group) {
    ptx::warn_of_slow_target<Fragment::warps == 4 && sizeof(typename Fragment::value_type) == 4>();
  }

  /// The same, for one of several accumulators whose products are in flight together.
  template <class Group>
  WARPLINE_DEVICE accumulator(const Group& group, mma_order& order) : accumulator(group) {
    order_ = &order;
  }

  accumulator(const accumulator&) = delete;
  accumulator& operator=(const accumulator&) = delete;
  /// Waits for a product that is still in flight, and releases its stage.
  WARPLINE_DEVICE ~accumulator() { wait_if_in_flight(); }

  /// Replaces the sum by `values`, after waiting for any product in flight.
  WARPLINE_DEVICE accumulator& operator=(const Fragment& values) {
    wait_if_in_flight();
    sum_ = values;
    if constexpr (asynchronous) detail::renew_registers(sum_);
    return *this;
  }

  /// Adds `a` times `b`, and has read both when it returns.
  template <class A, class B>
  WARPLINE_DEVICE void add(const A& a, const B& b, WARPLINE_SITE) {
    wait_for_products(start_product(a, b, true, site));
  }

  /// Starts adding `a` times `b`, and holds `stage` until they have been read: at the latest until
  /// the next product has started, or `wait`. Other tiles that they lie in must last until `wait`.
  /// An `a` in registers waits for the product when it is assigned to or destroyed.
  template <class A, class B>
  WARPLINE_DEVICE void add(const A& a, const B& b, Stage&& stage, WARPLINE_SITE) {
    leave_in_flight(a, stage, start_product(a, b, true, site));
  }

  /// Like `add(a, b)`, but the product replaces the sum.
  template <class A, class B>
  WARPLINE_DEVICE void set(const A& a, const B& b, WARPLINE_SITE) {
    wait_if_in_flight();
    wait_for_products(start_product(a, b, false, site));
  }
  /// Like `add(a, b, stage)`, but the product replaces the sum.
  template <class A, class B>
  WARPLINE_DEVICE void set(const A& a, const B& b, Stage&& stage, WARPLINE_SITE) {
    wait_if_in_flight();
    leave_in_flight(a, stage, start_product(a, b, false, site));
  }

  /// Waits for this accumulator's products, releases their stage, and returns the sum.
  [[nodiscard]] WARPLINE_DEVICE Fragment wait() {
    wait_for_products(detail::trace_now());
    const Fragment result = sum_;
    if constexpr (asynchronous) detail::renew_registers(sum_);
    return result;
  }

 private:
  using moment = detail::trace_moment;

  template <class, class, int, class>
  friend class promoting_accumulator;

  template <class A, class B>
  WARPLINE_DEVICE moment start_product(const A& a, const B& b, bool add, detail::call_site site) {
    if constexpr (detail::are_operands<A, B>()) {
      using left = decltype(detail::as_matrix(a));
      if constexpr (detail::is_product<Fragment, left, decltype(warpline::transposed(b))>()) {
        // Tell the compiler that the old sum is dead, so that its registers are free until here.
        if (asynchronous && !add) sum_ = detail::fragment_access::uninitialised<Fragment>(sum_);
        return issue(a, b, add, site);
      }
    }
    return {};
  }

  template <class A, class B>
  WARPLINE_DEVICE moment issue(const A& a, const B& b, bool add, detail::call_site site) {
    const auto left = detail::as_matrix(a);
    const auto right = warpline::transposed(b);
    const moment since = detail::trace_now();
    if constexpr (asynchronous) {
      detail::product_by_warpgroup(sum_, left, right, add, site);
      if (order_ != nullptr) ticket_ = ++order_->started_;
    } else if constexpr (!detail::lacks_product<A>) {
      if (!add) sum_.each([](auto& x, cell) { x = 0; });
      detail::product_by_warps(sum_, left, right);
    } else if constexpr (WARPLINE_ARCH >= 800) {
      detail::fail(site, "", "sparse fp8 products need a build for sm_89 or newer");
    } else {
      detail::fail(site, "", "tensor-core products need a build for sm_80 or newer");
    }
    return detail::trace_wait(detail::event::issued_product, since, site, asynchronous ? 1 : 0);
  }

  template <class A>
  WARPLINE_DEVICE void leave_in_flight([[maybe_unused]] const A& a, Stage& stage,
                                       [[maybe_unused]] moment since) {
    if constexpr (asynchronous)
      detail::each_in_registers(a,
                                [](const auto& r) { detail::fragment_access::mark_in_flight(r); });
    if constexpr (!::cuda::std::is_same_v<Stage, no_stage>) {
      if constexpr (asynchronous) {
        // The stage before must not be refilled while it is being read.
        if (in_flight_) let_go(wait_until_left<1>(since));
        keep(stage);
      } else {
        stage.release();
      }
    }
    in_flight_ = asynchronous;
  }

  WARPLINE_DEVICE void keep([[maybe_unused]] Stage& stage) {
    if constexpr (!::cuda::std::is_same_v<Stage, no_stage>) held_.take_over(stage);
  }
  WARPLINE_DEVICE void let_go([[maybe_unused]] moment when) {
    if constexpr (!::cuda::std::is_same_v<Stage, no_stage>) held_.release_unfenced(when);
  }

  /// Waits until only the warpgroup's newest `Left` products are in flight.
  template <int Left>
  WARPLINE_DEVICE static moment wait_until_left(moment since) {
    ptx::wgmma_wait<Left>();
    return detail::trace_wait(detail::event::waited_for_products, since, {}, Left);
  }

  WARPLINE_DEVICE void wait_for_products([[maybe_unused]] moment since) {
    if constexpr (asynchronous) {
      // If another accumulator has started a product since ours, that one may stay in flight. The
      // compiler resolves this test wherever the same products lie between a start and its wait.
      const bool overtaken = order_ != nullptr && order_->started_ != ticket_;
      const moment done = overtaken ? wait_until_left<1>(since) : wait_until_left<0>(since);
      detail::renew_registers(sum_);
      let_go(done);
      in_flight_ = false;
    }
  }

  WARPLINE_DEVICE void wait_if_in_flight() {
    if (in_flight_) wait_for_products(detail::trace_now());
  }

  Fragment sum_;
  Stage held_;
  mma_order* order_ = nullptr;
  unsigned ticket_ = 0;
  bool in_flight_ = false;
};

/// Collective. Lets products read what the members wrote to shared memory with ordinary stores.
/// Tiles from a pipeline or a multi-stage loop do not need it.
template <class Group>
WARPLINE_DEVICE void sync_for_mma(const Group& group, WARPLINE_SITE) {
  ptx::fence_shared_for_tma();      // wgmma must see this thread's writes.
  detail::sync_group(group, site);  // And those of the others.
}

WARPLINE_END
