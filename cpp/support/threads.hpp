#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>

#include "support/interrupt.hpp"

namespace evidens {

/// Threads that a call may use now: 1 inside a parallel loop, else the count set on this thread,
/// else OpenMP's current maximum (which threadpoolctl changes) capped by the CPU quota.
int max_threads();

/// Fixes the count for calls from this thread (0 restores the default); returns the old setting.
int set_threads(int count);

/// Caps the default count, for the whole process.
void set_cpu_quota(int cpus);

bool has_openmp();

/// Threads worth waking for a job that takes about `nanoseconds` on one.
int threads_for(double nanoseconds);

/// Runs body(task, worker) for each task in [0, tasks), with worker in [0, threads).
/// Tasks are handed out in order as workers come free. There is a checkpoint before each, and the
/// first exception is rethrown on the calling thread once the running tasks have ended.
void parallel_for(std::size_t tasks, int threads,
                  const std::function<void(std::size_t task, int worker)>& body);

/// Runs body(begin, end, part) over `parts` near-equal ranges of [0, size), one thread each.
void parallel_ranges(std::size_t size, int parts,
                     const std::function<void(std::size_t begin, std::size_t end, int part)>& body);

/// Runs body(begin, end) as one task for each `piece` of [0, size).
template <class Body>
void parallel_pieces(std::size_t size, std::size_t piece, int threads, const Body& body) {
  parallel_for((size + piece - 1) / piece, threads, [&](std::size_t task, int) {
    body(task * piece, std::min(size, (task + 1) * piece));
  });
}

}  // namespace evidens
