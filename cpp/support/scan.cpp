#include "support/scan.hpp"

#include "support/threads.hpp"

namespace evidens {

std::vector<Extent> scan(const Column& table, std::size_t columns) {
  // Tasks have a fixed size and merge in order, so the sums do not depend on the thread count.
  const std::size_t rows = table.size / columns;
  const std::size_t task_rows = std::max<std::size_t>((1 << 16) / columns, rows >> 12);
  const std::size_t tasks = (rows + task_rows - 1) / task_rows;
  std::vector<Extent> extents(std::max<std::size_t>(tasks, 1) * columns);
  parallel_for(tasks, threads_for(0.3 * table.size), [&](std::size_t task, int) {
    EVIDENS_DISPATCH(scan_rows)(table, columns, task * task_rows,
                                std::min(rows, (task + 1) * task_rows), &extents[task * columns]);
  });
  for (std::size_t i = columns; i < extents.size(); ++i) extents[i % columns].merge(extents[i]);
  extents.resize(columns);
  return extents;
}

}  // namespace evidens
