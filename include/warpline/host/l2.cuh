// Reservations of the device's L2 set-aside.
#pragma once

#include <list>
#include <memory>

#include <warpline/host/l2_plan.cuh>
#include <warpline/host/l2_window.cuh>

WARPLINE_BEGIN
namespace detail {

/// The live reservations of one device, which share its one set-aside.
class l2_budget {
 public:
  struct claim {
    ::std::vector<l2_request> requests;
    size_t limit;
  };
  using ticket = ::std::list<claim>::const_iterator;

  explicit l2_budget(int device) : device_(device), facts_(warpline::facts(device)) {}

  static ::std::shared_ptr<l2_budget> of(int device) {
    static memo<int, ::std::shared_ptr<l2_budget>> budgets;
    return budgets.get(device, [&] { return ::std::make_shared<l2_budget>(device); });
  }

  ticket add(claim c) {
    warpline::plan_l2(facts_, c.requests,
                      c.limit);  // Refuses bad requests before anything changes.
    refuse_capture();
    const ::std::lock_guard<::std::mutex> lock(mutex_);
    if (claims_.empty() && usable())
      warpline::check(cudaDeviceGetLimit(&original_, cudaLimitPersistingL2CacheSize),
                      "reading the L2 set-aside");
    const auto added = claims_.insert(claims_.end(), ::std::move(c));
    if (const cudaError_t code = resize(); code != cudaSuccess) {
      claims_.erase(added);
      warpline::check(code,
                      is_of_capture(code)
                          ? "making an L2 reservation, which must happen outside stream capture,"
                          : "making an L2 reservation");
    }
    return added;
  }

  void remove(ticket t) noexcept {
    const device_scope on(device_);
    const ::std::lock_guard<::std::mutex> lock(mutex_);
    claims_.erase(t);
    // Another thread may be capturing, and in the default mode these calls would spoil its graph.
    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    detail::succeeded(cudaThreadExchangeStreamCaptureMode(&mode));
    // There is no wait for the device, which would spoil another thread's capture in any mode.
    // Kernels that are still queued mark lines again, but only within the old set-aside.
    if (claims_.empty() && usable()) detail::succeeded(cudaCtxResetPersistingL2Cache());
    detail::succeeded(resize());
    detail::succeeded(cudaThreadExchangeStreamCaptureMode(&mode));
  }

  /// Plans all live requests together, and keeps the windows of one reservation.
  l2_plan plan(ticket t) {
    const ::std::lock_guard<::std::mutex> lock(mutex_);
    l2_plan all = plan_all(facts_.mps ? granted_ : (::std::min)(granted_, limit()));
    auto first = all.windows.begin();
    for (auto c = claims_.cbegin(); c != t; ++c)
      first += static_cast<::std::ptrdiff_t>(c->requests.size());
    all.windows = {first, first + static_cast<::std::ptrdiff_t>(t->requests.size())};
    return all;
  }

  cudaError_t demote() const noexcept {
    if (!usable()) return cudaSuccess;
    const device_scope on(device_);
    const cudaError_t idle = cudaDeviceSynchronize();  // Queued kernels would mark lines again.
    return idle != cudaSuccess ? idle : cudaCtxResetPersistingL2Cache();
  }

 private:
  bool usable() const noexcept { return detail::why_no_set_aside(facts_) == nullptr; }

  static bool is_of_capture(cudaError_t code) noexcept {
    return code >= cudaErrorStreamCaptureUnsupported && code <= cudaErrorStreamCaptureWrongThread;
  }

  static void refuse_capture() {
    cudaStreamCaptureStatus status{};
    const cudaError_t code = cudaStreamIsCapturing(cudaStreamLegacy, &status);
    if (detail::succeeded(code)) return;
    if (!is_of_capture(code)) warpline::check(code, "making an L2 reservation");
    detail::raise(
        cudaErrorStreamCaptureUnsupported,
        "an L2 reservation cannot be made during stream capture; make it before, and keep "
        "it as long as the graph");
  }

  size_t limit() const noexcept {
    size_t sum = 0;
    for (const claim& c : claims_) sum += (::std::min)(c.limit, facts_.max_set_aside);
    return sum;
  }

  l2_plan plan_all(size_t most) const {
    ::std::vector<l2_request> requests;
    for (const claim& c : claims_)
      requests.insert(requests.end(), c.requests.begin(), c.requests.end());
    return warpline::plan_l2(facts_, requests, most);
  }

  // NOLINTNEXTLINE(bugprone-exception-escape): the planner has accepted these requests before.
  cudaError_t resize() noexcept {
    if (!usable()) return cudaSuccess;
    if (!facts_.mps) {
      const size_t wanted = claims_.empty() ? original_ : plan_all(limit()).set_aside;
      if (const cudaError_t code = cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, wanted);
          code != cudaSuccess)
        return code;
    }
    return cudaDeviceGetLimit(&granted_, cudaLimitPersistingL2CacheSize);  // The driver rounds it.
  }

  int device_;
  device_facts facts_;
  ::std::mutex mutex_;
  ::std::list<claim> claims_;
  size_t original_ = 0;
  size_t granted_ = 0;
};

}  // namespace detail

/// Keeps arrays in L2 on the current device. All reservations of a device share its set-aside, and
/// may end in any order on any thread; the last demotes the lines and restores the old size.
/// Make one outside stream capture, and end it after the kernels that use it.
class l2_reservation {
 public:
  /// Grows the set-aside for `requests`, by `limit` bytes at most. It throws `error` during stream
  /// capture. Getting less than was asked is no error: see `plan`.
  explicit l2_reservation(::std::vector<l2_request> requests, size_t limit = no_l2_limit)
      : budget_(detail::l2_budget::of(detail::current_device())),
        ticket_(budget_->add({::std::move(requests), limit})) {}
  /// The same for requests in braces: `l2_reservation l2({{table, bytes}})`.
  l2_reservation(::std::initializer_list<l2_request> requests, size_t limit = no_l2_limit)
      : l2_reservation(::std::vector<l2_request>(requests), limit) {}

  l2_reservation(l2_reservation&&) noexcept = default;
  /// Ends this reservation, and takes over `other`.
  l2_reservation& operator=(l2_reservation&& other) noexcept {
    l2_reservation taken(::std::move(other));
    ::std::swap(budget_, taken.budget_);
    ::std::swap(ticket_, taken.ticket_);
    return *this;
  }
  /// Gives its bytes of the set-aside back. It does not wait for queued kernels, and never throws.
  ~l2_reservation() {
    if (budget_) budget_->remove(ticket_);
  }

  /// What is granted now. Hit ratios change as other reservations begin and end.
  l2_plan plan() const { return budget().plan(ticket_); }

  /// The window of request `i`.
  l2_window operator[](size_t i) const {
    const l2_plan now = plan();
    warpline::require(i < now.windows.size(), "window ", i, " is not among the reservation's ",
                      now.windows.size());
    return l2_window(now.windows[i]);
  }

  /// Synchronises the device and demotes all its persisting lines, those of other reservations too.
  void reset() const { warpline::check(budget().demote(), "resetting the persisting L2 lines"); }

 private:
  detail::l2_budget& budget() const {
    warpline::require(budget_ != nullptr, "this L2 reservation has been moved from");
    return *budget_;
  }

  ::std::shared_ptr<detail::l2_budget> budget_;
  detail::l2_budget::ticket ticket_;
};

/// Prints its `plan()`.
inline ::std::ostream& operator<<(::std::ostream& out, const l2_reservation& reservation) {
  return out << reservation.plan();
}

WARPLINE_END
