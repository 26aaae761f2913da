#pragma once

#include <algorithm>
#include <cstddef>

#include "support/threads.hpp"

namespace evidens::multivariate {

/// Runs body(begin, end) over [0, size), in pieces of about 50 microseconds.
template <class Body>
void in_pieces(std::size_t size, double nanoseconds_each, Body body) {
  const auto piece = static_cast<std::size_t>(50e3 / nanoseconds_each) + 1;
  parallel_for((size + piece - 1) / piece, threads_for(nanoseconds_each * size),
               [&](std::size_t k, int) { body(k * piece, std::min(size, (k + 1) * piece)); });
}

}  // namespace evidens::multivariate
