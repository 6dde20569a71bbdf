// Runs the cases one after another, the implementations of each interleaved at random.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <thread>

#include "support/machine.cuh"
#include "support/options.hpp"
#include "support/results.hpp"
#include "support/sampler.cuh"

namespace bench {
namespace {

struct suite {
  std::unique_ptr<sampler> timer;
  results collected;
  size_t free_in_case = 0;  // Device memory that was free while the last case was timed.

  static suite& get() {
    static suite only;
    return only;
  }
};

void run_registered() {
  benchmark::RunSpecifiedBenchmarks(&suite::get().collected);
  benchmark::ClearRegisteredBenchmarks();
}

/// For a while after gigabytes are freed, memory is up to a fifth slower, as if the driver were
/// clearing them. The next case must not be timed then.
void let_memory_settle(size_t free_before) {
  const size_t freed = std::max(free_memory(), free_before) - free_before;
  std::this_thread::sleep_for(std::chrono::milliseconds(25 * freed / gib));
}

/// Returns false if the case failed. One that was skipped did not.
bool run_case(const std::string& name, const case_body& body) {
  case_result& result = suite::get().collected.begin_case(name);
  try {
    body();
    let_memory_settle(suite::get().free_in_case);
    suite::get().timer->expect_no_window();
    return true;
  } catch (const skipped& s) {
    result.note = "skipped: " + s.reason;
  } catch (const wl::error& e) {
    result.note = e.code() == cudaErrorMemoryAllocation
                      ? "skipped: it does not fit in this GPU's memory"
                      : std::string("FAILED: ") + e.what();
  }
  result.seconds.clear();
  benchmark::ClearRegisteredBenchmarks();
  benchmark::RegisterBenchmark((name + "/warpline").c_str(), [&](benchmark::State& state) {
    state.SkipWithError(result.note.c_str());
  });
  run_registered();
  return result.note.rfind("skipped", 0) == 0;
}

int run_suite(const std::vector<named_case>& cases, const options& chosen) {
  suite& all = suite::get();
  const std::string& path = chosen.out;
  wl::require(!std::filesystem::is_directory(path) && std::ofstream(path + ".partial").good(),
              "cannot write to ", path);
  std::remove((path + ".partial").c_str());

  benchmark::AddCustomContext("warpline_format", "1");
  if (chosen.sweeps) benchmark::AddCustomContext("seed", std::to_string(chosen.seed));
  describe_machine();
  wl::enable_checks();
  all.timer = std::make_unique<sampler>();
  int failures = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    std::cerr << '[' << i + 1 << '/' << cases.size() << "] " << cases[i].name << '\n';
    failures += run_case(cases[i].name, cases[i].body) ? 0 : 1;
  }
  all.timer.reset();

  std::cout << '\n'
            << wl::facts().name << ", code for " << compiled_for() << ", CCCL " << cccl_version()
            << '\n';
  all.collected.print_table(std::cout);
  all.collected.print_sweeps(std::cout);
  const bool written =
      (std::ofstream(path + ".partial") << all.collected.finish_json() << std::flush).good();
  wl::require(written && std::rename((path + ".partial").c_str(), path.c_str()) == 0,
              "cannot write to ", path);
  std::cout << "Wrote " << path << '\n';
  return failures == 0 ? 0 : 1;
}

}  // namespace

contender replayed(const contender& c) {
  // A library's handle may remember the stream, so it is one that outlives the case.
  const cudaStream_t capturing = suite::get().timer->stream();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  wl::check(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal));
  try {
    c.run(capturing);
  } catch (...) {
    // A capture left open would fail every later case, and so would the error that ending it sets.
    if (cudaStreamEndCapture(capturing, &graph) == cudaSuccess) cudaGraphDestroy(graph);
    cudaGetLastError();
    throw;
  }
  wl::check(cudaStreamEndCapture(capturing, &graph));
  wl::check(cudaGraphInstantiate(&ready, graph));
  wl::check(cudaGraphDestroy(graph));
  const std::shared_ptr<CUgraphExec_st> owner(ready, cudaGraphExecDestroy);
  return {c.name, [owner](cudaStream_t stream) { wl::check(cudaGraphLaunch(owner.get(), stream)); },
          c.scope, c.verified};
}

contender fastest(const std::vector<contender>& offered, l2 cache) {
  trial conditions;
  conditions.cache = cache;
  std::vector<double> seconds(offered.size());
  for (int round = 0; round < 6; ++round) {
    for (size_t i = 0; i < offered.size(); ++i) {
      const double sample = suite::get().timer->sample(conditions, offered[i]);
      if (round > 0) seconds[i] += sample;
    }
  }
  return offered[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
}

void measure(const trial& t) {
  sampler& timer = *suite::get().timer;
  case_result& result = suite::get().collected.current();
  result.note = t.on_host ? "host time" : (t.cache == l2::cold ? "L2 cold" : "L2 warm");
  result.ceiling =
      std::array{"", "read", "copy", "tensor", "arithmetic"}[static_cast<int>(t.limit)];
  result.work = t.work;
  suite::get().free_in_case = free_memory();

  double slowest = 0;
  std::map<std::string, double> errors;
  for (const contender& c : t.contenders) {
    wl::require(timer.verify(t, c), c.name, " gave a wrong result");
    if (t.error) errors[c.name] = t.error();
    slowest = std::max(slowest, timer.sample(t, c) * t.operations);
  }
  // The clock wanders under tensor-core load, so those cases always take the most.
  const int samples = t.limit == bound::tensor || t.limit == bound::arithmetic
                          ? 31
                          : std::clamp(static_cast<int>(0.04 / slowest), 7, 31);
  for (const contender& c : t.contenders) {
    const auto body = [&](benchmark::State& state) {
      for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(timer.sample(t, c));
      state.SetLabel(result.note);
      if (t.limit != bound::none) state.counters[result.ceiling + "_work"] = t.work;
      if (t.error) state.counters["relative_error"] = errors[c.name];
    };
    benchmark::RegisterBenchmark((result.name + '/' + c.name).c_str(), body)
        ->UseManualTime()
        ->Iterations(1)
        ->Repetitions(samples);
  }
  run_registered();

  if (t.cache != l2::cold || t.limit != bound::read) return;
  for (const auto& [name, seconds] : result.seconds) {
    wl::require(t.work / seconds <= memory_peak(), name,
                " read faster than the memory can, so L2 was not cold");
  }
}

}  // namespace bench

int main(int argc, char** argv) try {
  const bench::options chosen = bench::parse_options({argv + 1, argv + argc});
  bench::collect_cases(chosen.seed);
  if (chosen.help) {
    std::cout << bench::usage << "Shapes:\n" << bench::shape_forms();
    return 0;
  }
  const std::vector<bench::named_case> cases = bench::choose_cases(chosen);
  if (chosen.list) {
    for (const bench::named_case& c : cases) std::cout << c.name << '\n';
    return 0;
  }
  int devices = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&devices); code != cudaSuccess || devices == 0) {
    std::cout << "No GPU can be used (" << cudaGetErrorString(code)
              << "), so nothing was measured.\n"
              << "Recorded results are in benchmarks/results/h100.json and docs/benchmarks.md.\n";
    return 0;
  }
  bench::use_gpu(chosen.gpu, devices);
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  char* flags[] = {argv[0], interleave.data(), nullptr};
  int count = 2;
  benchmark::Initialize(&count, flags);
  return bench::run_suite(cases, chosen);
} catch (const std::invalid_argument& e) {
  std::cerr << e.what() << '\n';
  return 2;
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
