// Why a launch is impossible: rules over facts, with no call to CUDA.
#pragma once

#include <numeric>

#include <warpline/host/config.cuh>
#include <warpline/host/kernel.cuh>

WARPLINE_BEGIN
namespace detail {

/// Prints as (x,y,z).
struct shown {
  dim3 d;
  friend ::std::ostream& operator<<(::std::ostream& out, shown s) {
    return out << '(' << s.d.x << ',' << s.d.y << ',' << s.d.z << ')';
  }
};

inline bool within(dim3 d, dim3 most) {
  return detail::volume(d) > 0 && d.x <= most.x && d.y <= most.y && d.z <= most.z;
}

inline dim3 cluster_of(const kernel_facts& kernel, const launch_settings& s) {
  return detail::volume(kernel.fixed_cluster) > 0 ? kernel.fixed_cluster : s.cluster;
}

/// The first rule that a launch breaks, if any.
class verdict {
 public:
  template <class... Message>
  void refuse(cudaError_t code, const Message&... message) {
    if (!accepted()) return;
    code_ = code;
    why_ = detail::text(message...);
  }

  template <class... Message>
  void require(bool holds, const Message&... message) {
    if (!holds) refuse(cudaErrorInvalidValue, message...);
  }

  bool accepted() const { return code_ == cudaSuccess; }

  void raise_if_refused() const {
    if (!accepted()) detail::raise(code_, why_);
  }

 private:
  cudaError_t code_ = cudaSuccess;
  ::std::string why_;
};

inline void check_block(verdict& v, const kernel_facts& kernel, const launch_settings& s,
                        const launch_needs& needs) {
  const int64_t threads = detail::volume(s.block);
  v.require(detail::within(s.block, {1024, 1024, 64}) && threads <= 1024, "block is ",
            shown{s.block}, "; it must have 1 to 1024 threads, and at most 64 along z");
  v.require(needs.threads == 0 || threads == needs.threads, "block has ", threads,
            " threads but its roles have ", needs.threads, "; launch with .block(roles::threads)");
  v.require(threads <= kernel.max_threads, "block has ", threads, " threads but this kernel, with ",
            kernel.registers, " registers per thread, allows ", kernel.max_threads,
            "; use fewer threads or change its __launch_bounds__");
}

inline void check_shared(verdict& v, const device_facts& device, const kernel_facts& kernel,
                         const launch_settings& s, const launch_needs& needs) {
  const size_t room = device.shared_per_block - kernel.static_shared;
  if (s.shared <= room) return;
  ::std::string remedy = "use less";
  if (needs.stages != 0) {
    const auto excess =
        static_cast<int64_t>(warpline::ceil_div(s.shared - room, needs.stage_bytes));
    remedy = detail::text(detail::larger<int64_t>(needs.stages - excess, 0), " of the ",
                          needs.stages, " stages fit");
  }
  v.require(false, "dynamic shared memory is ", s.shared, " bytes but ", device.name,
            " has room for ", room, " beside the kernel's ", kernel.static_shared,
            " static bytes; ", remedy);
}

/// A warpgroup that asks for registers the block does not own waits for ever.
inline void check_registers(verdict& v, const kernel_facts& kernel, const launch_needs& needs) {
  if (needs.register_total == 0 || kernel.arch < 90) return;
  const int entry = detail::round_up(kernel.registers, 8);
  v.require(entry * needs.threads >= needs.register_total && entry >= needs.registers_from &&
                entry <= needs.registers_to,
            "the kernel starts with ", kernel.registers,
            " registers per thread, which does not suit budgets of ", needs.register_total,
            " in all, so setmaxnreg was dropped or would hang; give it __launch_bounds__(",
            needs.threads, ", ", registers_per_sm / needs.register_total, ")");
  v.require(needs.registers_after >= needs.registers_from, "one run leaves ", needs.registers_after,
            " registers per thread, but another lowers a role to ", needs.registers_from,
            "; give both sets of roles budgets with the same sum");
}

inline void check_cluster(verdict& v, const device_facts& device, const kernel_facts& kernel,
                          const launch_settings& s, const launch_needs& needs) {
  const dim3 c = detail::cluster_of(kernel, s);
  const int64_t blocks = detail::volume(c);
  v.require(detail::volume(s.cluster) == 1 ||
                (s.cluster.x == c.x && s.cluster.y == c.y && s.cluster.z == c.z),
            "cluster is ", shown{s.cluster}, " but the kernel's __cluster_dims__ fix it at ",
            shown{c}, "; leave it out of the config");
  if (blocks == 1) return;
  v.require(device.arch >= 90, "cluster has ", blocks, " blocks but ", device.name, " (sm_",
            device.arch, ") has no clusters; use 1 block");
  v.require(kernel.arch >= 90, "cluster has ", blocks,
            " blocks but the kernel was compiled for compute_", kernel.arch,
            ", which has no clusters; compile for sm_90a or use 1 block");
  v.require(blocks >= 1 && blocks <= 16, "cluster has ", blocks, " blocks; it must have 1 to 16");
  v.require(blocks <= 8 || s.large_cluster, "cluster has ", blocks,
            " blocks but the portable limit is 8; add .large_cluster()");
  v.require(needs.cluster_blocks == 0 || blocks == needs.cluster_blocks, "cluster has ", blocks,
            " blocks but the pipeline multicasts to ", needs.cluster_blocks,
            "; use that many, or 1");
  if (!v.accepted()) return;
  const dim3 grid = s.fill_up_to > 0 ? dim3(c.x) : s.grid;
  v.require(grid.x % c.x == 0 && grid.y % c.y == 0 && grid.z % c.z == 0, "grid ", shown{grid},
            " is not a multiple of cluster ", shown{c}, "; round each dimension up");
}

/// `has_budgets` says whether the build honours register budgets.
inline verdict judge_launch(const device_facts& device, const kernel_facts& kernel,
                            const launch_settings& s, bool has_budgets) {
  verdict v;
  const launch_needs needs = detail::needs_for(s);
  v.require(s.fill_up_to > 0 || detail::within(s.grid, {0x7fffffff, 65535, 65535}), "grid is ",
            shown{s.grid},
            "; each dimension must be at least 1, and at most (2147483647,65535,65535)");
  detail::check_block(v, kernel, s, needs);
  detail::check_shared(v, device, kernel, s, needs);
  if (has_budgets) detail::check_registers(v, kernel, needs);
  detail::check_cluster(v, device, kernel, s, needs);
  v.require(!s.cooperative || device.cooperative, device.name,
            " does not support cooperative launches here; use separate launches");
  v.require(s.priority >= device.greatest_priority && s.priority <= device.least_priority,
            "priority is ", s.priority, "; it must lie between ", device.greatest_priority,
            " (first) and ", device.least_priority);
  v.require(s.window.num_bytes <= device.max_window, "the L2 window has ", s.window.num_bytes,
            " bytes but ", device.name, " allows ", device.max_window,
            "; take it from an l2_reservation");
  return v;
}

inline void check_launch(const device_facts& device, const kernel_facts& kernel,
                         const launch_settings& s) {
  detail::judge_launch(device, kernel, s, true).raise_if_refused();
}

/// The grid that `fill_device` or `fill_evenly` asks for.
inline int64_t filled_grid(const launch_settings& s, int64_t capacity, int64_t cluster_blocks) {
  if (s.evenly_by == 0)
    return detail::round_up(detail::smaller(s.fill_up_to, capacity), cluster_blocks);
  const int64_t unit = ::std::lcm(s.evenly_by, cluster_blocks);
  const int64_t units = warpline::ceil_div(s.fill_up_to, unit);
  const int64_t rounds = warpline::ceil_div(units, detail::larger<int64_t>(capacity / unit, 1));
  return warpline::ceil_div(units, rounds) * unit;
}

inline void check_stream_device(int of_stream, int current) {
  warpline::require(of_stream == current, "the stream belongs to GPU ", of_stream,
                    " but the current one is ", current, "; call cudaSetDevice(", of_stream,
                    ") first");
}

}  // namespace detail
WARPLINE_END
