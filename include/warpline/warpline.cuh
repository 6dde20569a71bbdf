// All the primitives, or under NVRTC their device side. Each kernel has its own header.
#pragma once

#include <warpline/collective/atomic.cuh>
#include <warpline/collective/cluster.cuh>
#include <warpline/collective/fast_math.cuh>
#include <warpline/collective/grid.cuh>
#include <warpline/collective/look_back.cuh>
#include <warpline/collective/reduce.cuh>
#include <warpline/collective/scan.cuh>
#include <warpline/collective/shuffle.cuh>
#include <warpline/collective/statistics.cuh>
#include <warpline/collective/vote.cuh>
#include <warpline/group/for_each.cuh>
#include <warpline/memory/cache.cuh>
#include <warpline/memory/copy.cuh>
#include <warpline/memory/peer.cuh>
#include <warpline/memory/row.cuh>
#include <warpline/memory/shared.cuh>
#include <warpline/mma/accumulator.cuh>
#include <warpline/pipeline/bands.cuh>
#include <warpline/pipeline/every_nth.cuh>
#include <warpline/pipeline/multistage.cuh>
#include <warpline/pipeline/pipeline.cuh>
#include <warpline/pipeline/rotation.cuh>
#include <warpline/pipeline/schedule.cuh>
#include <warpline/pipeline/store_ring.cuh>
#include <warpline/pipeline/work_queue.cuh>
#include <warpline/sync/barrier.cuh>
#include <warpline/sync/dependent_launch.cuh>
#include <warpline/sync/flag.cuh>
#include <warpline/sync/grid_barrier.cuh>
#include <warpline/sync/mutex.cuh>
#include <warpline/sync/named_barrier.cuh>

#ifndef __CUDACC_RTC__
#include <warpline/host/arguments.cuh>
#include <warpline/host/buffer.cuh>
#include <warpline/host/checks.cuh>
#include <warpline/host/known_devices.cuh>
#include <warpline/host/l2.cuh>
#include <warpline/host/launch.cuh>
#include <warpline/host/occupancy.cuh>
#include <warpline/host/scratch_layout.cuh>
#include <warpline/host/source.cuh>
#include <warpline/host/timing.cuh>
#include <warpline/host/workspace.cuh>
#endif
