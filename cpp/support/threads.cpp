#include "support/threads.hpp"

#include <algorithm>
#include <climits>
#include <exception>
#include <mutex>
#include <utility>

#ifdef _OPENMP
#include <omp.h>
#include <pthread.h>
#endif

namespace evidens {
namespace {

/// Waking a sleeping thread takes tens of microseconds, so each must get more work than that.
constexpr double kNanosecondsPerThread = 60e3;

thread_local int requested_threads = 0;
std::atomic<int> cpu_quota{INT_MAX};

#ifdef _OPENMP
// libgomp's pool does not survive fork: the child would wait for threads it does not have.
// A soft pause ends the pool first; a hard one hangs LLVM's runtime.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

/// Only the calling thread can poll for Ctrl-C, so it must not block while others still work.
void poll_until_idle(const std::atomic<int>& busy, Interrupt& interrupt) {
  for (int turn = 0; busy > 0 && !interrupt.requested(); ++turn) {
    if (turn < 5000) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
  }
}

void run_team(std::size_t tasks, int threads, const std::function<void(std::size_t, int)>& body) {
  Interrupt* const interrupt = InterruptScope::current();
  std::atomic<std::size_t> next{0};
  std::atomic<int> busy{0};
  std::exception_ptr failure;
  std::mutex failure_mutex;
#pragma omp parallel num_threads(threads)
  {
    const InterruptScope scope(interrupt);
    const int worker = omp_get_thread_num();
    ++busy;
    try {
      for (std::size_t task; (task = next++) < tasks;) {
        checkpoint();
        body(task, worker);
      }
    } catch (...) {
      next = tasks;
      const std::lock_guard lock(failure_mutex);
      if (!failure) failure = std::current_exception();
    }
    --busy;
    if (worker == 0 && interrupt) poll_until_idle(busy, *interrupt);
  }
  if (failure) std::rethrow_exception(failure);
  checkpoint();
}
#endif

}  // namespace

int max_threads() {
#ifdef _OPENMP
  if (omp_in_parallel()) return 1;
  return requested_threads > 0 ? requested_threads
                               : std::min<int>(omp_get_max_threads(), cpu_quota);
#else
  return 1;
#endif
}

int set_threads(int count) { return std::exchange(requested_threads, count); }

void set_cpu_quota(int cpus) { cpu_quota = std::max(cpus, 1); }

bool has_openmp() {
#ifdef _OPENMP
  return true;
#else
  return false;
#endif
}

int threads_for(double nanoseconds) {
  return static_cast<int>(
      std::clamp<double>(nanoseconds / kNanosecondsPerThread, 1, max_threads()));
}

void parallel_for(std::size_t tasks, [[maybe_unused]] int threads,
                  const std::function<void(std::size_t, int)>& body) {
#ifdef _OPENMP
  if (threads > 1 && tasks > 1) {
    return run_team(tasks, static_cast<int>(std::min<std::size_t>(threads, tasks)), body);
  }
#endif
  for (std::size_t task = 0; task < tasks; ++task) {
    checkpoint();
    body(task, 0);
  }
}

void parallel_ranges(std::size_t size, int parts,
                     const std::function<void(std::size_t, std::size_t, int)>& body) {
  parallel_for(parts, parts, [&](std::size_t part, int) {
    body(size * part / parts, size * (part + 1) / parts, static_cast<int>(part));
  });
}

}  // namespace evidens
