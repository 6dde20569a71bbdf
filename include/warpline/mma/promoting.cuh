// A sum that the tensor cores keep for only a short stretch of K at a time.
//
// wgmma keeps about 14 bits of a sum of fp8 products, and truncates. So each stretch is summed from
// zero, a piece of the fragment at a time, and is then added to floats, with a scale if it has one.
// A team's tensor cores rest while it adds, so a block needs two teams to keep them busy.
#pragma once

#include <warpline/mma/accumulator.cuh>

WARPLINE_BEGIN
namespace detail {

/// The largest multiple of `unit`, up to `most`, that divides `size`; or else `unit`.
WARPLINE_HOST_DEVICE constexpr int equal_parts(int size, int most, int unit) {
  int part = detail::larger(detail::smaller(size, most) / unit, 1) * unit;
  while (part > unit && size % part != 0) part -= unit;
  return part;
}

}  // namespace detail

/// Like `accumulator`, for a `Fragment` of floats, but the tensor cores' sums are moved into it at
/// least once in each call and in every `Depth` of K. Those sums are `Partial`, which is `int` for
/// integer operands, and take up to 64 more registers. The whole warp or warpgroup makes each call.
template <class Fragment, class Stage = no_stage, int Depth = 128, class Partial = float>
class promoting_accumulator {
  static_assert(
      ::cuda::std::is_same_v<typename Fragment::value_type, float> && sizeof(Partial) == 4,
      "warpline: a promoting_accumulator holds floats; sums of doubles need no promoting");
  static_assert(Depth > 0 && Depth % 32 == 0,
                "warpline: sums are promoted after a multiple of 32 of K");
  using access = detail::fragment_access;
  static constexpr bool asynchronous = detail::by_wgmma<Fragment>;

  // wgmma is fastest on a wide piece, and mma.sync, which loads its operands for each, on a square.
  static constexpr int slabs = asynchronous ? 1 : detail::equal_parts(Fragment::own_rows / 2, 4, 1);
  static constexpr int rows = slabs * 16 * Fragment::warps;
  static constexpr int columns = detail::equal_parts(Fragment::columns, 128 / slabs, 8);
  static constexpr int across = Fragment::columns / columns;
  static constexpr int pieces = Fragment::rows / rows * across;
  using piece = accumulator<fragment<Fragment::warps, rows, columns, Partial>, Stage>;

  struct unscaled {
    WARPLINE_DEVICE float operator()(cell) const { return 1; }
  };

 public:
  /// Starts from zero.
  template <class Group>
  WARPLINE_DEVICE explicit promoting_accumulator(const Group& group)
      : sum_(group), scales_(group, 1), piece_(group) {}

  /// Waits for a product that is still in flight, and releases its stage.
  WARPLINE_DEVICE ~promoting_accumulator() {
    if (pending_) finish();
  }
  promoting_accumulator(const promoting_accumulator&) = delete;
  promoting_accumulator& operator=(const promoting_accumulator&) = delete;

  /// Adds `a` times `b`, which are as for `accumulator`, and has read both when it returns. K runs
  /// along the rows of `b`'s tile.
  template <class A, class B>
  WARPLINE_DEVICE void add(const A& a, const B& b, WARPLINE_SITE) {
    add(a, b, unscaled{}, site);
  }

  /// The same, with each element of the product multiplied by `scale(cell)`. Each different value
  /// takes a register.
  template <class A, class B, class Scale>
  WARPLINE_DEVICE void add(const A& a, const B& b, Scale scale, WARPLINE_SITE) {
    start(a, b, scale, site);
    finish();
  }

  /// Returns while the last of the product is in flight, and holds `stage` as `accumulator` does.
  template <class A, class B>
  WARPLINE_DEVICE void add(const A& a, const B& b, Stage&& stage, WARPLINE_SITE) {
    add(a, b, unscaled{}, ::cuda::std::move(stage), site);
  }

  /// The same with a `scale`, which may read the stage.
  template <class A, class B, class Scale>
  WARPLINE_DEVICE void add(const A& a, const B& b, Scale scale, Stage&& stage, WARPLINE_SITE) {
    start(a, b, scale, site);
    piece_.keep(stage);
    // The product reads copies of an operand's registers, which end with this call.
    if constexpr (!asynchronous || detail::in_registers<A> || detail::is_sparse<A>) finish();
  }

  /// Waits for the products, releases their stage, and returns the sum.
  [[nodiscard]] WARPLINE_DEVICE Fragment wait() {
    finish();
    return sum_;
  }

 private:
  template <class A, class B, class Scale>
  WARPLINE_DEVICE void start(const A& a, const B& b, Scale scale, detail::call_site site) {
    if constexpr (detail::are_operands<A, B>())
      start_pieces(detail::as_matrix(a), warpline::transposed(b), scale, site);
  }

  template <class A, class B, class Scale>
  WARPLINE_DEVICE void start_pieces(const A& a, B b, Scale scale, detail::call_site site) {
    static_assert(!detail::lies_across<B>,
                  "warpline: a promoted product is a times transposed(b), with K along b's rows");
    static_assert(!detail::is_sparse<A> || Depth >= 64,
                  "warpline: sparse sums are promoted after 64 of K or more");
    using whole = fragment<Fragment::warps, Fragment::rows, Fragment::columns, Partial>;
    if constexpr (detail::is_product<whole, A, B>()) {
      constexpr int depth = detail::equal_parts(
          A::columns, Depth, detail::is_sparse<A> ? 64 : mma_traits<typename A::value_type>::depth);
#pragma unroll
      for (int i = 0; i < A::columns / depth * pieces; ++i) {
        const int own = i % pieces;
        const int k = i / pieces * depth;
        const auto left = detail::part_of<rows, depth>(a, own / across * rows, k);
        const auto right = detail::part_of<columns, depth>(b, own % across * columns, k);
        if constexpr (asynchronous) detail::prepare_descriptors(left, right, site);
        promote((own + pieces - 1) % pieces);
        if constexpr (asynchronous) {
          // Otherwise ptxas starts this piece before the last has been added, and spills.
          ptx::hold_order();
          piece_.sum_.each([](Partial& x, cell) { ptx::forget(x); });
        }
        const auto since = piece_.issue(left, warpline::transposed(right), false, site);
        pending_ = true;
        // It could not start before the last stage had been read, scales included.
        if (i == 0) piece_.let_go(since);
        scales_.each([&](float& x, cell at) { x = scale(in_whole(own, at)); });
      }
    }
  }

  WARPLINE_DEVICE static cell in_whole(int own, cell at) {
    const int first_slab = own / across * slabs;
    const int column = own % across * columns;
    return {(own / across * rows) + at.row, column + at.column, (2 * first_slab) + at.own_row,
            ((((first_slab + (at.own_row / 2)) * Fragment::columns) + column) / 2) +
                (at.index % (columns / 2))};
  }

  /// Waits for piece number `own`, and adds it to the sum.
  WARPLINE_DEVICE void promote(int own) {
    if constexpr (asynchronous) {
      piece::template wait_until_left<0>(detail::trace_now());
      detail::renew_registers(piece_.sum_);
    }
    if (!pending_) return;
    piece_.sum_.each([&](Partial x, cell at) {
      float& total = access::values(sum_)[in_whole(own, at).index];
      total += static_cast<float>(x) * scales_[at];
      ptx::pin(total);  // Put off, the addition would keep the piece in its registers.
    });
  }

  WARPLINE_DEVICE void finish() {
    promote(pieces - 1);
    pending_ = false;
    if constexpr (!::cuda::std::is_same_v<Stage, no_stage>) piece_.held_.release();
  }

  Fragment sum_;
  fragment<Fragment::warps, rows, columns> scales_;  // Of the piece in flight.
  piece piece_;
  bool pending_ = false;
};

WARPLINE_END
