// Runs the cases one after another, the implementations of each interleaved at random.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <regex>
#include <thread>

#include "support/results.hpp"
#include "support/sampler.cuh"

namespace bench {
namespace {

struct suite {
  std::vector<void (*)()> families;
  std::vector<std::pair<std::string, std::function<void()>>> cases;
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

/// Bytes per second by the memory's data sheet.
double memory_peak() {
  int khz = 0;
  int bits = 0;
  wl::check(cudaDeviceGetAttribute(&khz, cudaDevAttrMemoryClockRate, 0));
  wl::check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, 0));
  return 2e3 * khz * bits / 8;
}

size_t free_memory() {
  size_t free = 0;
  size_t total = 0;
  wl::check(cudaMemGetInfo(&free, &total));
  return free;
}

/// For a while after gigabytes are freed, memory is up to a fifth slower, as if the driver were
/// clearing them. The next case must not be timed then.
void let_memory_settle(size_t free_before) {
  const size_t freed = std::max(free_memory(), free_before) - free_before;
  std::this_thread::sleep_for(std::chrono::milliseconds(25 * freed / gib));
}

/// Returns false if the case failed. One that was skipped did not.
bool run_case(const std::string& name, const std::function<void()>& body) {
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

void describe_machine() {
  int driver = 0;
  wl::check(cudaDriverGetVersion(&driver));
  benchmark::AddCustomContext("warpline_format", "1");
  benchmark::AddCustomContext("gpu", wl::facts().name);
  benchmark::AddCustomContext("compiled_for", "sm_" + std::to_string(compiled_arch()));
  benchmark::AddCustomContext("cuda_runtime", std::to_string(CUDART_VERSION));
  benchmark::AddCustomContext("cuda_driver", std::to_string(driver));
}

int run_suite(const std::regex& filter, const std::string& path) {
  suite& all = suite::get();
  wl::require(std::ofstream(path + ".partial").good(), "cannot write to ", path);
  std::remove((path + ".partial").c_str());
  for (const auto add_cases : all.families) add_cases();
  auto& cases = all.cases;
  cases.erase(std::remove_if(cases.begin(), cases.end(),
                             [&](const auto& c) { return !std::regex_search(c.first, filter); }),
              cases.end());
  wl::require(!cases.empty(), "no case matches the filter");

  describe_machine();
  wl::enable_checks();
  all.timer = std::make_unique<sampler>();
  int failures = 0;
  for (size_t i = 0; i < cases.size(); ++i) {
    std::cerr << '[' << i + 1 << '/' << cases.size() << "] " << cases[i].first << '\n';
    failures += run_case(cases[i].first, cases[i].second) ? 0 : 1;
  }
  all.timer.reset();

  std::cout << '\n' << wl::facts().name << ", code for sm_" << compiled_arch() << '\n';
  all.collected.print_table(std::cout);
  const bool written =
      (std::ofstream(path + ".partial") << all.collected.finish_json() << std::flush).good();
  wl::require(written && std::rename((path + ".partial").c_str(), path.c_str()) == 0,
              "cannot write to ", path);
  std::cout << "Wrote " << path << '\n';
  return failures == 0 ? 0 : 1;
}

}  // namespace

family::family(void (*add_cases)()) noexcept { suite::get().families.push_back(add_cases); }

void add(const std::string& name, std::function<void()> body) {
  suite::get().cases.emplace_back(name, std::move(body));
}

contender replayed(const contender& c) {
  cudaStream_t capturing = nullptr;
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t ready = nullptr;
  wl::check(cudaStreamCreate(&capturing));
  wl::check(cudaStreamBeginCapture(capturing, cudaStreamCaptureModeGlobal));
  c.run(capturing);
  wl::check(cudaStreamEndCapture(capturing, &graph));
  wl::check(cudaGraphInstantiate(&ready, graph));
  wl::check(cudaGraphDestroy(graph));
  wl::check(cudaStreamDestroy(capturing));
  const std::shared_ptr<CUgraphExec_st> owner(ready, cudaGraphExecDestroy);
  return {c.name, [owner](cudaStream_t stream) { wl::check(cudaGraphLaunch(owner.get(), stream)); },
          c.scope, c.verified};
}

contender fastest(const std::vector<contender>& offered) {
  std::vector<double> seconds(offered.size());
  for (int round = 0; round < 6; ++round) {
    for (size_t i = 0; i < offered.size(); ++i) {
      const double sample = suite::get().timer->sample({}, offered[i]);
      if (round > 0) seconds[i] += sample;
    }
  }
  return offered[std::min_element(seconds.begin(), seconds.end()) - seconds.begin()];
}

void measure(const trial& t) {
  sampler& timer = *suite::get().timer;
  case_result& result = suite::get().collected.current();
  result.note = t.on_host ? "host time" : (t.cache == l2::cold ? "L2 cold" : "L2 warm");
  result.ceiling = std::array{"", "read", "copy", "tensor"}[static_cast<int>(t.limit)];
  result.work = t.work;
  suite::get().free_in_case = free_memory();

  double slowest = 0;
  for (const contender& c : t.contenders) {
    wl::require(timer.verify(t, c), c.name, " gave a wrong result");
    slowest = std::max(slowest, timer.sample(t, c) * t.operations);
  }
  // The clock wanders under tensor-core load, so those cases always take the most.
  const int samples =
      t.limit == bound::tensor ? 31 : std::clamp(static_cast<int>(0.04 / slowest), 7, 31);
  for (const contender& c : t.contenders) {
    const auto body = [&](benchmark::State& state) {
      for ([[maybe_unused]] auto iteration : state) state.SetIterationTime(timer.sample(t, c));
      state.SetLabel(result.note);
      if (t.limit != bound::none) state.counters[result.ceiling + "_work"] = t.work;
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
  std::string filter;
  std::string path = "results.json";
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument.rfind("--filter=", 0) == 0) {
      filter = value;
    } else if (argument.rfind("--out=", 0) == 0) {
      path = value;
    } else {
      std::cerr << "usage: warpline_benchmarks [--filter=REGEX] [--out=FILE.json]\n";
      return argument == "--help" ? 0 : 2;
    }
  }
  int devices = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&devices); code != cudaSuccess || devices == 0) {
    std::cout << "No GPU can be used (" << cudaGetErrorString(code)
              << "), so nothing was measured.\n"
              << "Recorded results are in benchmarks/results/h100.json and docs/benchmarks.md.\n";
    return 0;
  }
  std::string interleave = "--benchmark_enable_random_interleaving=true";
  char* flags[] = {argv[0], interleave.data(), nullptr};
  int count = 2;
  benchmark::Initialize(&count, flags);
  return bench::run_suite(std::regex(filter), path);
} catch (const std::exception& e) {
  std::cerr << e.what() << '\n';
  return 1;
}
