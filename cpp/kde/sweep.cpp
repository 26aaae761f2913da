#include "kde/sweep.hpp"

#include "support/threads.hpp"

namespace evidens::kde {

void kernel_sums(const SweepTask& task) {
  const auto sweep =
      task.shape.gaussian() ? EVIDENS_DISPATCH(sweep_gaussian) : EVIDENS_DISPATCH(sweep_polynomial);
  const double per_source = task.sources.cells ? 60 : 2;
  const int threads =
      threads_for(15.0 * task.points.size() + per_source * task.sources.positions.size());
  parallel_ranges(task.points.size(), threads, [&](std::size_t begin, std::size_t end, int) {
    sweep({task.sources, task.shape, task.bandwidth, task.points.subspan(begin, end - begin),
           task.sums + begin, task.errors ? task.errors + begin : nullptr});
  });
}

}  // namespace evidens::kde
