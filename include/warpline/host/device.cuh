// What the library needs to know about a GPU, as plain values.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>

#include <warpline/host/driver.cuh>

WARPLINE_BEGIN

/// The limits of a GPU, from `facts`. Sizes are in bytes. Planning and checking depend on these
/// alone, so they need no GPU.
struct device_facts {
  ::std::string name;           ///< As CUDA gives it, or as `facts(name)` knows it.
  int arch = 0;                 ///< 90 for sm_90.
  int sms = 0;                  ///< The SMs of the whole GPU, or of the MIG slice.
  int threads_per_sm = 0;       ///< The most that can be resident.
  int blocks_per_sm = 0;        ///< The most that can be resident.
  size_t shared_per_sm = 0;     ///< With the largest carve-out.
  size_t shared_per_block = 0;  ///< With the opt-in.
  size_t shared_reserved = 0;   ///< Taken by the driver in each block.
  size_t l2 = 0;                ///< The size of the L2 cache.
  size_t max_set_aside = 0;     ///< The most L2 that can hold persisting lines.
  size_t max_window = 0;        ///< The most that one L2 window covers.
  int least_priority = 0;       ///< Numerically the highest.
  int greatest_priority = 0;    ///< Numerically the lowest.
  bool cooperative = true;      ///< Whether it takes cooperative launches.
  bool mig = false;             ///< Whether it is a MIG slice.
  bool mps = false;             ///< Whether it runs under MPS.
};

namespace detail {

/// Remembers answers that are slow to get and never change. References to them stay valid.
template <class Key, class Value>
class memo {
 public:
  /// Null if there is no answer yet.
  const Value* find(const Key& key) {
    const ::std::shared_lock<::std::shared_mutex> reading(mutex_);
    const auto found = known_.find(key);
    return found != known_.end() ? &found->second : nullptr;
  }

  template <class Compute>
  const Value& get(const Key& key, Compute compute) {
    if (const Value* found = find(key)) return *found;
    Value value = compute();
    const ::std::unique_lock<::std::shared_mutex> writing(mutex_);
    return known_.emplace(key, ::std::move(value)).first->second;
  }

 private:
  ::std::shared_mutex mutex_;
  ::std::map<Key, Value> known_;
};

inline int current_device() {
  int device = 0;
  warpline::check(cudaGetDevice(&device), "finding the current GPU");
  return device;
}

inline device_facts query_device(int device, bool has_context) {
  cudaDeviceProp p{};
  warpline::check(cudaGetDeviceProperties(&p, device),
                  detail::text("reading the properties of GPU ", device).c_str());
  device_facts f;
  f.name = p.name;
  f.arch = (10 * p.major) + p.minor;
  f.sms = p.multiProcessorCount;
  f.threads_per_sm = p.maxThreadsPerMultiProcessor;
  f.blocks_per_sm = p.maxBlocksPerMultiProcessor;
  f.shared_per_sm = p.sharedMemPerMultiprocessor;
  f.shared_per_block = p.sharedMemPerBlockOptin;
  f.shared_reserved = p.reservedSharedMemPerBlock;
  f.l2 = static_cast<size_t>(p.l2CacheSize);
  f.max_set_aside = static_cast<size_t>(p.persistingL2CacheMaxSize);
  f.max_window = static_cast<size_t>(p.accessPolicyMaxWindowSize);
  f.cooperative = p.cooperativeLaunch != 0;
  f.mig = f.name.find("MIG") != ::std::string::npos;
  int mps = 0;
  f.mps =
      detail::succeeded(cudaDeviceGetAttribute(&mps, cudaDevAttrMpsEnabled, device)) && mps != 0;
  // Asking would make a context, which takes hundreds of MB on a GPU that may never be used. Until
  // there is one, the range is that of every GPU from sm_75 up.
  f.greatest_priority = -5;
  if (has_context) {
    warpline::check(cudaDeviceGetStreamPriorityRange(&f.least_priority, &f.greatest_priority),
                    "reading the range of priorities");
  }
  return f;
}

/// The facts as CUDA gives them, whatever a `shared_limit` says.
inline const device_facts& true_facts(int device) {
  static memo<::std::pair<int, bool>, device_facts> known;
  if (const device_facts* complete = known.find({device, true})) return *complete;
  const bool has_context = detail::has_context_on(device);
  return known.get({device, has_context},
                   [&] { return detail::query_device(device, has_context); });
}

/// The bytes of the `shared_limit` in force.
inline ::std::atomic<size_t> limited_shared{~size_t{0}};

}  // namespace detail

/// The facts of GPU number `device`, by default the current one. They are remembered, and asking
/// makes no context.
inline const device_facts& facts(int device = detail::current_device()) {
  static detail::memo<::std::pair<const device_facts*, size_t>, device_facts> lowered;
  const device_facts& gpu = detail::true_facts(device);
  const size_t limit = detail::limited_shared.load(::std::memory_order_relaxed);
  if (limit >= gpu.shared_per_block) return gpu;
  return lowered.get({&gpu, limit}, [&] {
    device_facts smaller = gpu;
    smaller.name += " under a shared_limit";
    smaller.shared_per_block = limit;
    return smaller;
  });
}

namespace detail {

/// The context in which a stream's kernels run, and how many SMs it has.
struct stream_context {
  int sms;
  unsigned long long id;  // Never used again by another context; 0 without a context.
};

inline stream_context context_of(cudaStream_t stream) {
  static memo<unsigned long long, int> known;
  CUcontext context = nullptr;
  unsigned long long id = 0;
  // A thread without a context will get the whole GPU's.
  if (detail::get_stream_context(stream, &context) != CUDA_SUCCESS ||
      detail::get_context_id(context, &id) != CUDA_SUCCESS)
    return {facts().sms, 0};
  const int sms = known.get(id, [&] {
    CUdevResource resource{};
    const bool told =
        detail::get_context_resource(context, &resource, CU_DEV_RESOURCE_TYPE_SM) == CUDA_SUCCESS;
    return told ? static_cast<int>(resource.sm.smCount) : facts().sms;
  });
  return {sms, id};
}

}  // namespace detail

/// How many SMs run the kernels of `stream`: fewer than `facts().sms` in a green context.
inline int sms_of(cudaStream_t stream) { return detail::context_of(stream).sms; }

WARPLINE_END
