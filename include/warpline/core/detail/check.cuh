// The device side of checked builds: named preconditions, and findings for the host.
//
// Nothing here calls a function that is not inlined, because any call in a kernel makes ptxas
// serialise its wgmma.
#pragma once

#include <warpline/core/detail/finding.cuh>
#include <warpline/core/detail/site.cuh>

#ifdef WARPLINE_CHECKED
#include <cuda/ptx>
#endif

WARPLINE_BEGIN
namespace detail {

inline constexpr unsigned default_wait_limit_us = 2'000'000;

/// What one source file's device code knows about the host's record.
struct check_state {
  check_entry* entries;
  unsigned wait_limit_us;
  unsigned claims[check_entries];
};

#ifndef __CUDACC_RTC__
/// A node in the list of source files whose `check_state` the host has to fill in.
struct WARPLINE_LOCAL checked_file {
  static const checked_file*& first() noexcept {
    static const checked_file* head = nullptr;
    return head;
  }
  explicit checked_file(const void* state) noexcept : symbol(state), next(first()) {
    first() = this;
  }
  const void* symbol;
  const checked_file* next;
};
#endif

#ifdef WARPLINE_CHECKED

inline constexpr bool checked = true;

// Static, because without -rdc each source file has its own device variables.
static __device__ check_state file_check_state = {nullptr, default_wait_limit_us, {}};
#ifndef __CUDACC_RTC__
static const checked_file this_checked_file(&file_check_state);
#endif

WARPLINE_DEVICE unsigned clock_ns() { return ::cuda::ptx::get_sreg_globaltimer_lo(); }

/// The entry for this finding, or null if another thread has reported the same `key`.
WARPLINE_DEVICE check_entry* claim_entry(unsigned key) {
  if (file_check_state.entries == nullptr) return nullptr;
#pragma unroll 1
  for (int i = 0; i < check_entries; ++i) {
    const unsigned owner = atomicCAS(&file_check_state.claims[i], 0, key);
    if (owner == 0) return &file_check_state.entries[i];
    if (owner == key) break;
  }
  return nullptr;
}

/// Records a finding and ends the kernel.
template <class... Values>
WARPLINE_DEVICE void fail(call_site site, const char* role, const char* text, Values... values) {
  static_assert(sizeof...(Values) <= 5);
  const auto text_id = static_cast<unsigned>(reinterpret_cast<::cuda::std::uintptr_t>(text));
  if (check_entry* entry = detail::claim_entry(((text_id * 8191) + site.line) | 0x80000000U)) {
    detail::copy_text(entry->file, site.file);
    detail::copy_text(entry->role, role);
    detail::copy_text(entry->text, text);
    [[maybe_unused]] int64_t* value = entry->values;
    ((*value++ = static_cast<int64_t>(values)), ...);
    entry->block[0] = blockIdx.x;
    entry->block[1] = blockIdx.y;
    entry->block[2] = blockIdx.z;
    entry->thread = threadIdx.x + (blockDim.x * (threadIdx.y + (blockDim.y * threadIdx.z)));
    entry->line = site.line;
    __threadfence_system();  // The host must not see `written` before the rest.
    entry->written = 1;
    __threadfence_system();  // The trap must not overtake the entry.
  }
  // A trap ends every thread: first leave the other sides of a deadlock time to report.
  constexpr unsigned grace_ns = 200'000'000;
  const unsigned start = clock_ns();
  while (clock_ns() - start < grace_ns) __nanosleep(100'000);
  // This is the same machine instruction as `__trap()`. But ptxas treats `__trap()` as an exit from
  // the kernel, before which every wgmma must finish, and so serialises them all.
  for (;;) __brkpt();
}

#else

inline constexpr bool checked = false;

template <class... Values>
WARPLINE_DEVICE void fail(call_site, const char*, const char*, Values...) {
  __trap();
}

#endif

/// A precondition. Only a checked build looks at it.
template <class... Values>
WARPLINE_DEVICE void expect([[maybe_unused]] bool holds, [[maybe_unused]] call_site site,
                            [[maybe_unused]] const char* text, [[maybe_unused]] Values... values) {
  if constexpr (checked) {
    if (!holds) detail::fail(site, "", text, values...);
  }
}

}  // namespace detail
WARPLINE_END
