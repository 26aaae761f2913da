#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "support/threads.hpp"

namespace evidens::multivariate {

/// Runs body(begin, end) over [0, size), in pieces of about 50 microseconds.
template <class Body>
void in_pieces(std::size_t size, double nanoseconds_each, Body body) {
  const auto piece = static_cast<std::size_t>(50e3 / nanoseconds_each) + 1;
  parallel_pieces(size, piece, threads_for(nanoseconds_each * size), body);
}

/// Overwrites `cells` with what add(begin, count, cells, part) adds for each block of `size` rows.
/// Each further thread fills a copy of its own, and is used only if that is worth clearing and
/// adding. `part` is below max_threads(), and ascends with the rows.
template <class Add>
void accumulate(std::size_t size, std::size_t block, double nanoseconds_per_row,
                std::span<double> cells, Add add) {
  const double work = nanoseconds_per_row * size;
  const int threads =
      static_cast<int>(std::clamp<double>(work / (4.0 * cells.size()), 1, threads_for(work)));
  std::vector<std::vector<double>> copies(threads);
  parallel_ranges(size, threads, [&](std::size_t begin, std::size_t end, int part) {
    if (part == 0) std::ranges::fill(cells, 0.0);
    if (part > 0) copies[part].resize(cells.size());
    double* target = part ? copies[part].data() : cells.data();
    for (std::size_t row = begin; row < end; row += block) {
      checkpoint();
      add(row, std::min(block, end - row), target, part);
    }
  });
  parallel_ranges(cells.size(), threads, [&](std::size_t begin, std::size_t end, int) {
    for (int part = 1; part < threads; ++part) {
      for (std::size_t i = begin; i < end; ++i) cells[i] += copies[part][i];
    }
  });
}

}  // namespace evidens::multivariate
