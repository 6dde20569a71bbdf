// How many blocks fit on an SM, why, and what would fit more.
#pragma once

#include <cuda_occupancy.h>

#include <algorithm>
#include <optional>
#include <ostream>
#include <vector>

#include <warpline/host/config.cuh>
#include <warpline/host/kernel.cuh>

WARPLINE_BEGIN

/// What one block takes.
struct block_resources {
  int threads = 0;    ///< 1 to 1024.
  int registers = 0;  ///< Per thread.
  size_t shared = 0;  ///< Static and dynamic bytes.
  int barriers = 1;   ///< The highest named barrier id, plus one.
};

/// What can limit the blocks on an SM: its `warps`, `registers` or `shared_memory`, its cap on
/// `blocks`, or its named `barriers`.
enum class resource : unsigned char { warps, registers, shared_memory, blocks, barriers };

/// How many blocks fit on an SM, and why no more. Get it from `occupancy`; `<<` prints it.
struct occupancy_report {
  device_facts device;             ///< The GPU that was asked about.
  block_resources block;           ///< What each block takes.
  int blocks_per_sm = 0;           ///< How many fit; 0 if not even one.
  int warps_per_sm = 0;            ///< The warps of those blocks.
  ::std::vector<resource> limits;  ///< Every resource that forbids one more block.
  /// The largest block of which one more fits, if any. Only the limiting resources are cut.
  ::std::optional<block_resources> for_one_more;

  /// Whether `r` is among `limits`.
  bool limited_by(resource r) const {
    return ::std::find(limits.begin(), limits.end(), r) != limits.end();
  }

  /// How many blocks of another kernel fit on an SM beside `blocks_per_sm` of these, assuming the
  /// largest shared-memory carve-out.
  int fit_beside(const block_resources& other) const;
};

namespace detail {

/// What a launch and its kernel add to the limits of the device.
struct launch_limits {
  int carve_out = -1;
  int max_threads = 1024;
};

inline cudaOccResult calculate_occupancy(const device_facts& device, const block_resources& block,
                                         launch_limits limits = {}) {
  warpline::require(block.threads >= 1 && block.threads <= 1024, "threads is ", block.threads,
                    "; it must be 1 to 1024");
  warpline::require(block.registers >= 0 && block.registers <= 255, "registers is ",
                    block.registers, "; it must be 0 to 255");
  warpline::require(block.barriers >= 0 && block.barriers <= 16, "barriers is ", block.barriers,
                    "; it must be 0 to 16");
  cudaOccDeviceProp p;
  p.computeMajor = device.arch / 10;
  p.computeMinor = device.arch % 10;
  p.maxThreadsPerBlock = 1024;
  p.maxThreadsPerMultiprocessor = device.threads_per_sm;
  p.regsPerBlock = p.regsPerMultiprocessor = registers_per_sm;
  p.warpSize = warp_size;
  p.sharedMemPerBlock = size_t{48} * 1024;
  p.sharedMemPerMultiprocessor = device.shared_per_sm;
  p.numSms = device.sms;
  p.sharedMemPerBlockOptin = device.shared_per_block;
  p.reservedSharedMemPerBlock = device.shared_reserved;
  cudaOccFuncAttributes f;
  f.maxThreadsPerBlock = 1024;
  f.numRegs = block.registers;
  f.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN;
  f.maxDynamicSharedSizeBytes = device.shared_per_block;
  f.numBlockBarriers = block.barriers;
  cudaOccDeviceState state;
  state.carveoutConfig = limits.carve_out;
  cudaOccResult result{};
  const size_t shared =
      (::std::min)(block.shared, device.shared_per_sm + 1);  // Keeps its sums from wrapping.
  warpline::require(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &p, &f, &state, block.threads,
                                                            shared) == CUDA_OCC_SUCCESS,
                    "this toolkit cannot calculate occupancy for sm_", device.arch);
  if (block.threads > limits.max_threads && result.blockLimitRegs > 0)  // By `__launch_bounds__`.
    result.activeBlocksPerMultiprocessor = result.blockLimitWarps = 0;
  return result;
}

inline ::std::optional<block_resources> shrink_to_fit(const device_facts& device,
                                                      block_resources block, int blocks,
                                                      launch_limits limits) {
  const auto cut = [&](int cudaOccResult::* limit, auto& amount, int step, int least) {
    using type = ::std::decay_t<decltype(amount)>;
    while (detail::calculate_occupancy(device, block, limits).*limit < blocks &&
           amount > static_cast<type>(least)) {
      amount = detail::larger((amount - 1) / static_cast<type>(step) * static_cast<type>(step),
                              static_cast<type>(least));
    }
  };
  block.shared = (::std::min)(block.shared, device.shared_per_block);
  cut(&cudaOccResult::blockLimitWarps, block.threads, warp_size, warp_size);
  cut(&cudaOccResult::blockLimitRegs, block.registers, 8, 16);
  cut(&cudaOccResult::blockLimitSharedMem, block.shared, 128, 0);
  cut(&cudaOccResult::blockLimitBarriers, block.barriers, 1, 1);
  if (detail::calculate_occupancy(device, block, limits).activeBlocksPerMultiprocessor < blocks)
    return ::std::nullopt;
  return block;
}

inline occupancy_report report_occupancy(const device_facts& device, const block_resources& block,
                                         launch_limits given) {
  const cudaOccResult r = detail::calculate_occupancy(device, block, given);
  const int blocks = r.activeBlocksPerMultiprocessor;
  occupancy_report report{device, block,
                          blocks, blocks * warpline::ceil_div(block.threads, warp_size),
                          {},     detail::shrink_to_fit(device, block, blocks + 1, given)};
  const ::std::pair<resource, int> limits[] = {{resource::warps, r.blockLimitWarps},
                                               {resource::registers, r.blockLimitRegs},
                                               {resource::shared_memory, r.blockLimitSharedMem},
                                               {resource::blocks, r.blockLimitBlocks},
                                               {resource::barriers, r.blockLimitBarriers}};
  for (const auto& [which, limit] : limits) {
    if (limit == blocks) report.limits.push_back(which);
  }
  return report;
}

WARPLINE_LOCAL inline int cuda_blocks_per_sm(const void* kernel, int threads, size_t shared) {
  int blocks = 0;
  warpline::check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared),
                  "finding the kernel's occupancy");
  return blocks;
}

WARPLINE_LOCAL inline occupancy_report occupancy_of(const void* kernel, int device,
                                                    const launch_settings& s, int barriers) {
  const device_facts& gpu = warpline::facts(device);
  const kernel_facts& code = detail::facts_of_kernel(kernel, device);
  cudaFuncAttributes now{};  // Not remembered, since the caller may set the kernel's own carve-out.
  warpline::check(cudaFuncGetAttributes(&now, kernel), "loading the kernel for this GPU");
  launch_limits limits{now.preferredShmemCarveout, code.max_threads};

  // CUDA does not say how many named barriers a kernel uses. But where they matter, it fits fewer
  // blocks of one warp than everything else would allow.
  const int smallest = detail::cuda_blocks_per_sm(kernel, 1, 0);
  const cudaOccResult without =
      detail::calculate_occupancy(gpu, {1, code.registers, code.static_shared, 1}, limits);
  if (gpu.arch >= 90 && smallest > 0 && smallest < without.activeBlocksPerMultiprocessor)
    barriers = detail::larger(barriers, detail::smaller(without.blockLimitBarriers / smallest, 16));

  if (s.carve_out >= 0) limits.carve_out = s.carve_out;
  return detail::report_occupancy(
      gpu,
      {static_cast<int>(detail::smaller<int64_t>(detail::volume(s.block), 0x7fffffff)),
       code.registers, code.static_shared + detail::smaller(s.shared, ~size_t{0} / 2), barriers},
      limits);
}

}  // namespace detail

/// The occupancy of such blocks on such a device. It needs no GPU.
inline occupancy_report occupancy(const device_facts& device, const block_resources& block) {
  return detail::report_occupancy(device, block, {});
}

/// For a kernel on the current GPU, with its launch bounds and the config's carve-out. The kernel's
/// named barriers are found where they limit it; `barriers` can state more.
template <class... Parameters>
static occupancy_report occupancy(const config& how, void (*kernel)(Parameters...),
                                  int barriers = 1) {
  return detail::occupancy_of(reinterpret_cast<const void*>(kernel), detail::current_device(),
                              detail::settings_of(how), barriers);
}

inline int occupancy_report::fit_beside(const block_resources& other) const {
  const cudaOccResult ours = detail::calculate_occupancy(device, block);
  const cudaOccResult theirs = detail::calculate_occupancy(device, other);
  const int their_warps = warpline::ceil_div(other.threads, detail::warp_size);
  int fit =
      (::std::min)({theirs.activeBlocksPerMultiprocessor, device.blocks_per_sm - blocks_per_sm,
                    ((device.threads_per_sm / detail::warp_size) - warps_per_sm) / their_warps});
  if (theirs.allocatedSharedMemPerBlock > 0) {
    const size_t left = device.shared_per_sm -
                        (static_cast<size_t>(blocks_per_sm) * ours.allocatedSharedMemPerBlock);
    fit = (::std::min)(fit, static_cast<int>(left / theirs.allocatedSharedMemPerBlock));
  }
  if (other.registers > 0) {
    // A warp's registers all come from one quarter of the SM, and warps are dealt to the quarters.
    int warps = 0;
    for (int quarter = 0; quarter < 4; ++quarter) {
      const int taken =
          (warps_per_sm + quarter) / 4 * detail::round_up(block.registers, 8) * detail::warp_size;
      warps += ((detail::registers_per_sm / 4) - taken) /
               (detail::round_up(other.registers, 8) * detail::warp_size);
    }
    fit = (::std::min)(fit, warps / their_warps);
  }
  if (device.arch >= 90 && other.barriers > 0) {
    const int pool =
        detail::calculate_occupancy(device, {detail::warp_size, 0, 0, 1}).blockLimitBarriers;
    fit = (::std::min)(fit, (pool - (blocks_per_sm * block.barriers)) / other.barriers);
  }
  return fit;
}

/// Prints the resource's name in words.
inline ::std::ostream& operator<<(::std::ostream& out, resource r) {
  constexpr const char* names[] = {"warps", "registers", "shared memory", "the cap on blocks",
                                   "named barriers"};
  return out << names[static_cast<int>(r)];
}

/// Prints the threads, registers and shared memory, and the barriers if there are several.
inline ::std::ostream& operator<<(::std::ostream& out, const block_resources& b) {
  out << b.threads << " threads, " << b.registers << " registers, " << b.shared
      << " bytes of shared memory";
  return b.barriers > 1 ? out << ", " << b.barriers << " barriers" : out;
}

/// Prints how many blocks fit, what limits them, and what would fit one more.
inline ::std::ostream& operator<<(::std::ostream& out, const occupancy_report& r) {
  out << r.device.name << ": " << r.block << "\n  " << r.blocks_per_sm << " blocks and "
      << r.warps_per_sm << " of " << r.device.threads_per_sm / detail::warp_size
      << " warps per SM, limited by ";
  for (size_t i = 0; i < r.limits.size(); ++i) out << (i > 0 ? " and " : "") << r.limits[i];
  if (r.for_one_more) out << "\n  one more block fits with " << *r.for_one_more;
  return out << '\n';
}

WARPLINE_END
