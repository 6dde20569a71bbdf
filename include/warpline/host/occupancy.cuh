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
  int threads = 0;
  int registers = 0;  ///< Per thread.
  size_t shared = 0;  ///< Static and dynamic bytes.
  int barriers = 1;   ///< The highest named barrier id, plus one.
};

enum class resource : unsigned char { warps, registers, shared_memory, blocks, barriers };

struct occupancy_report {
  device_facts device;
  block_resources block;
  int blocks_per_sm = 0;
  int warps_per_sm = 0;
  std::vector<resource> limits;  ///< Every resource that forbids one more block.
  /// The largest block of which one more fits, if any. Only the limiting resources are cut.
  std::optional<block_resources> for_one_more;

  bool limited_by(resource r) const {
    return std::find(limits.begin(), limits.end(), r) != limits.end();
  }

  /// How many blocks of another kernel fit on an SM beside `blocks_per_sm` of these, assuming the
  /// largest shared-memory carve-out.
  int fit_beside(const block_resources& other) const;
};

namespace detail {

inline cudaOccResult calculate_occupancy(const device_facts& device, const block_resources& block) {
  require(block.threads >= 1 && block.threads <= 1024, "threads is ", block.threads,
          "; it must be 1 to 1024");
  require(block.registers >= 0 && block.registers <= 255, "registers is ", block.registers,
          "; it must be 0 to 255");
  require(block.barriers >= 0 && block.barriers <= 16, "barriers is ", block.barriers,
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
  const cudaOccDeviceState state;
  cudaOccResult result{};
  const size_t shared =
      std::min(block.shared, device.shared_per_sm + 1);  // Keeps its sums from wrapping.
  require(cudaOccMaxActiveBlocksPerMultiprocessor(&result, &p, &f, &state, block.threads, shared) ==
              CUDA_OCC_SUCCESS,
          "this toolkit cannot calculate occupancy for sm_", device.arch);
  return result;
}

inline std::optional<block_resources> shrink_to_fit(const device_facts& device,
                                                    block_resources block, int blocks) {
  const auto cut = [&](int cudaOccResult::* limit, auto& amount, int step, int least) {
    using type = std::decay_t<decltype(amount)>;
    while (calculate_occupancy(device, block).*limit < blocks &&
           amount > static_cast<type>(least)) {
      amount = std::max<type>((amount - 1) / step * step, least);
    }
  };
  block.shared = std::min(block.shared, device.shared_per_block);
  cut(&cudaOccResult::blockLimitWarps, block.threads, warp_size, warp_size);
  cut(&cudaOccResult::blockLimitRegs, block.registers, 8, 16);
  cut(&cudaOccResult::blockLimitSharedMem, block.shared, 128, 0);
  cut(&cudaOccResult::blockLimitBarriers, block.barriers, 1, 1);
  if (calculate_occupancy(device, block).activeBlocksPerMultiprocessor < blocks)
    return std::nullopt;
  return block;
}

}  // namespace detail

/// Needs no GPU.
inline occupancy_report occupancy(const device_facts& device, const block_resources& block) {
  const cudaOccResult r = detail::calculate_occupancy(device, block);
  const int blocks = r.activeBlocksPerMultiprocessor;
  occupancy_report report{device, block,
                          blocks, blocks * ceil_div(block.threads, detail::warp_size),
                          {},     detail::shrink_to_fit(device, block, blocks + 1)};
  const std::pair<resource, int> limits[] = {{resource::warps, r.blockLimitWarps},
                                             {resource::registers, r.blockLimitRegs},
                                             {resource::shared_memory, r.blockLimitSharedMem},
                                             {resource::blocks, r.blockLimitBlocks},
                                             {resource::barriers, r.blockLimitBarriers}};
  for (const auto& [which, limit] : limits) {
    if (limit == blocks) report.limits.push_back(which);
  }
  return report;
}

/// For a kernel on the current GPU. CUDA does not say how many named barriers a kernel uses; give
/// `next_barrier` of its roles or partition if it has any.
template <class... Parameters>
static occupancy_report occupancy(const config& how, void (*kernel)(Parameters...),
                                  int barriers = 1) {
  const detail::launch_settings& s = detail::settings_of(how);
  const kernel_facts& code = facts(kernel);
  return occupancy(facts(), {static_cast<int>(detail::volume(s.block)), code.registers,
                             code.static_shared + s.shared, barriers});
}

inline int occupancy_report::fit_beside(const block_resources& other) const {
  const cudaOccResult ours = detail::calculate_occupancy(device, block);
  const cudaOccResult theirs = detail::calculate_occupancy(device, other);
  const int their_warps = ceil_div(other.threads, detail::warp_size);
  int fit = std::min({theirs.activeBlocksPerMultiprocessor, device.blocks_per_sm - blocks_per_sm,
                      ((device.threads_per_sm / detail::warp_size) - warps_per_sm) / their_warps});
  if (theirs.allocatedSharedMemPerBlock > 0) {
    const size_t left = device.shared_per_sm - (blocks_per_sm * ours.allocatedSharedMemPerBlock);
    fit = std::min(fit, static_cast<int>(left / theirs.allocatedSharedMemPerBlock));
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
    fit = std::min(fit, warps / their_warps);
  }
  if (device.arch >= 90 && other.barriers > 0) {
    const int pool =
        detail::calculate_occupancy(device, {detail::warp_size, 0, 0, 1}).blockLimitBarriers;
    fit = std::min(fit, (pool - (blocks_per_sm * block.barriers)) / other.barriers);
  }
  return fit;
}

inline std::ostream& operator<<(std::ostream& out, resource r) {
  constexpr const char* names[] = {"warps", "registers", "shared memory", "the cap on blocks",
                                   "named barriers"};
  return out << names[static_cast<int>(r)];
}

inline std::ostream& operator<<(std::ostream& out, const block_resources& b) {
  out << b.threads << " threads, " << b.registers << " registers, " << b.shared
      << " bytes of shared memory";
  return b.barriers > 1 ? out << ", " << b.barriers << " barriers" : out;
}

inline std::ostream& operator<<(std::ostream& out, const occupancy_report& r) {
  out << r.device.name << ": " << r.block << "\n  " << r.blocks_per_sm << " blocks and "
      << r.warps_per_sm << " of " << r.device.threads_per_sm / detail::warp_size
      << " warps per SM, limited by ";
  for (size_t i = 0; i < r.limits.size(); ++i) out << (i > 0 ? " and " : "") << r.limits[i];
  if (r.for_one_more) out << "\n  one more block fits with " << *r.for_one_more;
  return out << '\n';
}

WARPLINE_END
