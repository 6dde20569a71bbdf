// The host side of traced builds: the buffer that kernels record into.
#pragma once

#include <optional>

#include <warpline/group/detail/trace.cuh>
#include <warpline/host/buffer.cuh>
#include <warpline/host/device.cuh>
#include <warpline/host/trace.cuh>

WARPLINE_BEGIN

/// Which blocks record, and how much. The buffer takes 1 KiB times `blocks` times
/// `events_per_warp`.
struct trace_options {
  int first_block = 0;          ///< Its number in the grid, with x running fastest.
  int blocks = 2;               ///< How many record, from that one on.
  int events_per_warp = 32768;  ///< Over all launches. Later ones are dropped, and counted.
};

/// While it lives, kernels from source files built with `WARPLINE_TRACED` record on the GPU that
/// was current when it was made, however they are launched. With no such file it allocates nothing,
/// and its traces say so. It reaches only the calling program or shared library. Everything but
/// `clear` waits for the GPU, and must stay outside stream capture.
class tracer {
 public:
  /// Throws `error` for options out of range, or if the GPU already has a tracer.
  WARPLINE_LOCAL explicit tracer(const trace_options& options = {}) {
    warpline::require(options.first_block >= 0, "first_block is ", options.first_block,
                      "; it must not be negative");
    warpline::require(options.blocks > 0 && options.events_per_warp > 0, "blocks is ",
                      options.blocks, " and events_per_warp is ", options.events_per_warp,
                      "; both must be positive");
    warpline::require(int64_t{options.blocks} * options.events_per_warp <= most_events,
                      "blocks times events_per_warp is ",
                      int64_t{options.blocks} * options.events_per_warp, "; it must be at most ",
                      most_events);
    if (detail::traced_file::first() == nullptr) return;
    device_ = detail::current_device();
    claim_ = claim(device_);
    const auto tracks = static_cast<unsigned>(options.blocks * detail::max_warps);
    heads_.emplace(tracks);
    events_.emplace(size_t{tracks} * static_cast<size_t>(options.events_per_warp));
    target_ = {heads_->data(), events_->data(), static_cast<unsigned>(events_->size()), tracks,
               static_cast<unsigned>(options.first_block)};
    warpline::check(aim(target_), "starting a trace");
  }

  tracer(const tracer&) = delete;
  tracer& operator=(const tracer&) = delete;

  /// Queues on `stream` the forgetting of all events, such as those of a warm-up. No traced kernel
  /// may be running on another stream. It can be captured.
  WARPLINE_LOCAL void clear(cudaStream_t stream = nullptr) {
    if (!heads_) return;
    warpline::check(cudaMemsetAsync(heads_->data(), 0, heads_->bytes(), stream),
                    "clearing a trace");
  }

  /// All that has been recorded since the start or the last `clear`. The tracer's GPU must be the
  /// current one.
  WARPLINE_LOCAL trace read() const {
    if (!heads_) return detail::trace_access::of_ordinary_build();
    warpline::require(detail::current_device() == device_, "the tracer is for GPU ", device_,
                      ", but the current one is ", detail::current_device());
    detail::raw_trace raw = read_events(heads_->to_host());
    read_texts(raw);
    int kilohertz = 0;
    warpline::check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, device_),
                    "reading the GPU's clock rate");
    raw.nominal_cycles_per_ns = kilohertz / 1e6;
    return detail::trace_access::from(raw);
  }

 private:
  static constexpr int64_t most_events = int64_t{1} << 24;

  /// For each GPU, whether it has a tracer.
  struct claims {
    using entry = ::std::pair<const int, bool>;
    ::std::mutex mutex;
    ::std::map<int, bool> taken;
    WARPLINE_LOCAL static claims& get() {
      static claims all;
      return all;
    }
  };
  // The deleter is a pointer, so that another library's copy of it is never called.
  using held_claim = ::std::unique_ptr<claims::entry, void (*)(claims::entry*)>;

  WARPLINE_LOCAL static held_claim claim(int device) {
    const ::std::lock_guard<::std::mutex> lock(claims::get().mutex);
    claims::entry& own = *claims::get().taken.try_emplace(device).first;
    warpline::require(!own.second, "GPU ", device, " already has a tracer");
    own.second = true;
    return {&own, give_up};
  }

  /// Stops the recording, before the buffers are freed.
  WARPLINE_LOCAL static void give_up(claims::entry* own) {
    int current = own->first;
    detail::succeeded(cudaGetDevice(&current));
    detail::succeeded(cudaSetDevice(own->first));
    detail::succeeded(aim({}));
    detail::succeeded(cudaSetDevice(current));
    const ::std::lock_guard<::std::mutex> lock(claims::get().mutex);
    own->second = false;
  }

  WARPLINE_LOCAL static cudaError_t aim(const detail::trace_target& target) noexcept {
    // A running kernel must not end under another target than it began with.
    if (const cudaError_t idle = cudaDeviceSynchronize(); idle != cudaSuccess) return idle;
    for (const auto* file = detail::traced_file::first(); file != nullptr; file = file->next) {
      const cudaError_t code = cudaMemcpyToSymbol(file->symbol, &target, sizeof(target));
      // A file built only for other GPUs has no target on this one.
      if (!detail::succeeded(code) && code != cudaErrorNoKernelImageForDevice) return code;
    }
    return cudaDeviceSynchronize();
  }

  WARPLINE_LOCAL detail::raw_trace read_events(
      const ::std::vector<detail::track_head>& heads) const {
    detail::raw_trace raw;
    const size_t tracks = heads.size();
    size_t end = 0;
    for (unsigned t = 0; t < tracks; ++t) {
      warpline::require(heads[t].used != detail::track_head::in_use,
                        "a traced thread has exited inside a role, a loop or a span, or is still "
                        "running; clear the tracer");
      raw.dropped += static_cast<int64_t>(heads[t].dropped);
      raw.tracks.push_back(
          {target_.first_block + (t / detail::max_warps), t % detail::max_warps, {}});
      end = detail::larger<size_t>(end, heads[t].used);
    }
    // Most tracks are empty, so the buffer comes a few megabytes at a time.
    ::std::vector<detail::trace_event> piece(detail::smaller(end, size_t{1} << 18));
    for (size_t first = 0; first < end; first += piece.size()) {
      const size_t count = detail::smaller(piece.size(), end - first);
      warpline::check(cudaMemcpy(piece.data(), target_.events + first, count * sizeof(piece[0]),
                                 cudaMemcpyDeviceToHost),
                      "reading a trace");
      for (size_t i = 0; i < count; ++i) {
        const size_t t = (first + i) % tracks;
        if (first + i < heads[t].used) raw.tracks[t].events.push_back(piece[i]);
      }
    }
    return raw;
  }

  /// Only a kernel can tell where a string literal of the device ends.
  WARPLINE_LOCAL static void read_texts(detail::raw_trace& raw) {
    for (const detail::raw_track& track : raw.tracks) {
      for (const detail::trace_event& e : track.events) {
        raw.texts.try_emplace(detail::file_of(e));
        raw.texts.try_emplace(detail::name_of(e));
      }
    }
    raw.texts.erase(0);
    if (raw.texts.empty()) return;
    ::std::vector<detail::trace_text> texts;
    texts.reserve(raw.texts.size());
    for (const auto& entry : raw.texts) texts.push_back({entry.first, {}});
    const buffer<detail::trace_text> copies(texts);
    detail::trace_text* all = copies.data();
    void* arguments[] = {static_cast<void*>(&all)};
    cudaError_t code = cudaErrorNoKernelImageForDevice;
    for (const auto* file = detail::traced_file::first();
         file != nullptr && code == cudaErrorNoKernelImageForDevice; file = file->next) {
      code = cudaLaunchKernel(reinterpret_cast<const void*>(file->copy_texts),
                              static_cast<unsigned>(texts.size()), 1, arguments, 0, nullptr);
      detail::succeeded(code);
    }
    warpline::check(code, "reading the names in a trace");
    for (const detail::trace_text& copy : copies.to_host()) raw.texts[copy.address] = copy.text;
  }

  int device_ = 0;
  detail::trace_target target_{};
  ::std::optional<buffer<detail::track_head>> heads_;
  ::std::optional<buffer<detail::trace_event>> events_;
  held_claim claim_{nullptr, nullptr};  // Last, so that it ends first.
};

WARPLINE_END
