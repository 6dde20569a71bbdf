// Streaming an array through shared memory, one block per SM.
#include "multistage_stream/multistage_stream.cuh"
#include "support/stream_peers.cuh"

namespace {

using bench::contender;
using bench::gib;
using form = bench::stream_form;

struct streamed {
  wl::buffer<unsigned> in;
  int passes;
  wl::buffer<unsigned> out{1};

  explicit streamed(size_t bytes = gib, int times = 1)
      : in(bench::random_words(bytes / 4)), passes(times) {}

  template <int Words, int Warps, int Stages, form Form = form::counted, class... Options>
  contender ours(const std::string& name = "warpline") const {
    return bench::ring_contender<Words, Warps, Stages, Form, Options...>(name, in, passes,
                                                                         out.data());
  }

  template <class Kernel>
  contender peer(const std::string& name, Kernel kernel, int words, int warps,
                 size_t shared) const {
    return bench::launching(
        name, wl::config().grid(wl::facts().sms).block(32 * warps).shared(shared), kernel,
        in.data(), static_cast<unsigned>(in.size() / words), passes, out.data());
  }

  template <int Words, int Warps, int Stages, bool Bulk, bool Fenced = true>
  contender by_hand() const {
    bench::skip_unless(bench::compiled_arch() >= 80, "the hand-written peer needs sm_80");
    return peer(Fenced ? "hand_written" : "hand_written_unfenced",
                bench::raw_sum<Words, Warps, Stages, Bulk, Fenced>, Words, Warps + 1,
                wl::dynamic_shared_bytes<bench::raw_ring<Words, Stages>>);
  }

  contender synchronous() const {
    return peer("synchronous", bench::synchronous_sum<4096, 8>, 4096, 8, 0);
  }

  void measure(std::vector<contender> contenders) const {
    const unsigned want = bench::sum_of(in.data(), in.size()) * passes;
    const bool cold = passes == 1;
    bench::measure(
        {std::move(contenders), bench::zeroing(out), [&] { return out.to_host()[0] == want; },
         cold ? bench::l2::cold : bench::l2::warm, 1,
         cold ? bench::bound::read : bench::bound::none, static_cast<double>(in.bytes())});
  }
};

void from_memory() {
  const streamed s;
  const auto multistage = [&](cudaStream_t stream) {
    multistage_stream::add_up(s.in.data(), static_cast<int64_t>(s.in.size()), s.out.data(), stream);
  };
  s.measure({s.ours<4096, 8, 4>(),
             {"warpline_multistage", multistage},
             s.by_hand<4096, 8, 4, true>(),
             s.by_hand<4096, 8, 4, true, false>(),
             s.peer("cuda_pipeline", bench::cuda_pipeline_sum<4096, 8, 4>, 4096, 8,
                    wl::dynamic_shared_bytes<bench::raw_ring<4096, 4>>),
             s.synchronous()});
}

void by_cp_async() {
  const streamed s;
  s.measure(
      {s.ours<4096, 8, 4, form::counted, wl::via_cp_async>(), s.by_hand<4096, 8, 4, false>()});
}

/// Small tiles and many stages, so that what each stage costs is the limit.
void from_l2() {
  const streamed s(8 * bench::mib, 64);
  // The peers have no fence for stores to the array, so ours is told that there are none.
  s.measure({s.ours<512, 4, 16, form::counted, wl::read_only>(),
             s.ours<512, 4, 16>("warpline_writable"),
             s.ours<512, 4, 16, form::unrolled, wl::read_only>("warpline_unrolled"),
             s.ours<512, 4, 16, form::until_end, wl::read_only>("warpline_until_end"),
             s.ours<512, 4, 16, form::tile_by_tile, wl::read_only>("warpline_tile_by_tile"),
             s.by_hand<512, 4, 16, true>(), s.by_hand<512, 4, 16, true, false>()});
}

void from_l2_by_cp_async() {
  const streamed s(8 * bench::mib, 64);
  s.measure({s.ours<512, 4, 16, form::counted, wl::via_cp_async>(),
             s.ours<512, 4, 16, form::until_end, wl::via_cp_async>("warpline_until_end"),
             s.ours<512, 4, 16, form::tile_by_tile, wl::via_cp_async>("warpline_tile_by_tile"),
             s.by_hand<512, 4, 16, false>()});
}

template <int Stages>
void with_stages() {
  const streamed s;
  s.measure({s.ours<4096, 8, Stages>(), s.synchronous()});
}

template <int... Stages>
void add_stage_counts() {
  (bench::add("stream_stages/" + std::to_string(Stages), with_stages<Stages>), ...);
}

void checked() {
  const streamed s;
  s.measure({bench::checked_ring_contender(s.in, s.out.data()), s.ours<4096, 8, 4>("unchecked")});
}

const bench::family family([] {
  bench::add("stream_tiles/1GiB", from_memory);
  bench::add("stream_tiles_cp_async/1GiB", by_cp_async);
  bench::add("stream_tiles/in_l2", from_l2);
  bench::add("stream_tiles_cp_async/in_l2", from_l2_by_cp_async);
  bench::add("stream_tiles_checked/1GiB", checked);
  add_stage_counts<1, 2, 3, 4, 8>();
});

}  // namespace
