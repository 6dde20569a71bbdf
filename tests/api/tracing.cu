// Every public name of traced builds. It is compiled and never run. Add to it; a change that needs
// an edit here breaks users' code.
#include <warpline/host/tracer.cuh>
#include <warpline/pipeline/traced.cuh>

#include "tracing_types.cuh"

namespace wl = warpline;

__global__ void spans(int* out) {
  wl::traced("nothing returned", [&] { out[0] = 1; });
  out[1] = wl::traced("a value", [&] { return out[0] + 1; });
  wl::traced("a reference", [&]() -> int& { return out[2]; }) = 3;
}

std::string report(cudaStream_t stream) {
  wl::trace_options options;
  options.first_block = 4;
  options.blocks = 1;
  options.events_per_warp = 1000;
  wl::tracer tracer(options);
  tracer.clear();
  tracer.clear(stream);
  const wl::trace t = tracer.read();
  t.save("trace.json");
  return t.events() > t.dropped() ? t.table() + t.verdict() : t.json();
}

double figures(const wl::trace& t) {
  double sum = 0;
  for (const wl::role_times& role : t.roles()) {
    if (role.name.empty() || role.run > 0) continue;
    sum += role.seconds + role.working + role.busy[0];
    for (const wl::wait_times& w : role.waits) {
      if (w.what == wl::waiting_for::loads && w.ring == 0 && w.line > 0 && !w.file.empty())
        sum += w.share / static_cast<double>(w.count);
    }
    for (const wl::span_times& s : role.spans) {
      if (s.name != s.file && s.line > 0) sum += s.share / static_cast<double>(s.count);
    }
  }
  return t.limit() == wl::bottleneck::unknown ? 0 : sum;
}

extern const wl::waiting_for waits[] = {wl::waiting_for::loads,       wl::waiting_for::free_stage,
                                        wl::waiting_for::turn,        wl::waiting_for::group,
                                        wl::waiting_for::other_roles, wl::waiting_for::products,
                                        wl::waiting_for::stores,      wl::waiting_for::commit};

extern const wl::bottleneck limits[] = {wl::bottleneck::unknown,  wl::bottleneck::none,
                                        wl::bottleneck::stages,   wl::bottleneck::producer,
                                        wl::bottleneck::consumer, wl::bottleneck::teams,
                                        wl::bottleneck::turns,    wl::bottleneck::short_run};
