#include "models/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "models/kernels.hpp"
#include "support/threads.hpp"

namespace evidens::models {
namespace {

/// Rotates `row` into the first `pivots` rows of a triangle (Givens), leaving the rest in `row`.
/// Returns the product of the cosines.
double rotate_in(double* row, std::size_t width, std::size_t pivots, double* triangle) {
  double cosines = 1;
  for (std::size_t j = 0; j < pivots; ++j) {
    if (row[j] == 0) continue;
    double* pivot = &triangle[j * width];
    const double square = pivot[j] * pivot[j] + row[j] * row[j];
    const double length = std::isnormal(square) ? std::sqrt(square) : std::hypot(pivot[j], row[j]);
    const double cosine = pivot[j] / length, sine = row[j] / length;
    pivot[j] = length;
    cosines *= cosine;
    for (std::size_t k = j + 1; k < width; ++k) {
      const double above = pivot[k], below = row[k];
      pivot[k] = cosine * above + sine * below;
      row[k] = cosine * below - sine * above;
    }
  }
  return cosines;
}

void set_unit_prior(std::span<double> triangle, std::size_t width) {
  for (std::size_t j = 0; j + 1 < width; ++j) triangle[j * width + j] = 1;
}

/// Fewer rows that have the same triangle as rows [begin, end).
std::vector<double> condensed(const Rows& rows, std::size_t begin, std::size_t end) {
  const std::size_t width = rows.width, step = 1024;
  std::vector<double> triangles(kMostLanes * width * width);
  std::vector<double> work(kMostLanes * (kRowsPerLane * width + 1));
  std::size_t lanes = 0;
  for (; begin < end; begin += step) {
    checkpoint();
    lanes = EVIDENS_DISPATCH(reflect_rows)(rows, begin, std::min(end, begin + step), work.data(),
                                           triangles.data());
  }
  std::vector<double> stacked(lanes * width * width);
  for (std::size_t lane = 0; lane < lanes; ++lane) {
    for (std::size_t i = 0; i < width * width; ++i) {
      stacked[lane * width * width + i] = triangles[i * lanes + lane];
    }
  }
  return stacked;
}

}  // namespace

void innovations(std::span<const double> rows, std::span<double> stds, std::span<double> errors) {
  if (stds.empty()) return;
  const std::size_t width = rows.size() / stds.size(), columns = width - 1;
  const std::size_t rows_per_checkpoint = 1 + 100'000 / (width * width);
  std::vector<double> factor(columns * width), row(width);
  set_unit_prior(factor, width);
  for (std::size_t i = 0; i < stds.size(); ++i) {
    if (i % rows_per_checkpoint == 0) checkpoint();
    row.assign(rows.data() + i * width, rows.data() + (i + 1) * width);
    stds[i] = 1 / rotate_in(row.data(), width, columns, factor.data());
    errors[i] = row[columns];
  }
}

void triangulate(const Rows& rows, bool unit_prior, std::span<double> triangle) {
  const std::size_t width = rows.width;
  std::ranges::fill(triangle, 0);
  if (unit_prior) set_unit_prior(triangle, width);
  if (rows.count <= 4 * width) {
    std::vector<double> row(width);
    for (std::ptrdiff_t i = 0; i < static_cast<std::ptrdiff_t>(rows.count); ++i) {
      for (std::ptrdiff_t j = 0; j + 1 < std::ssize(row); ++j) {
        row[j] = rows.design[i * rows.row_step + j * rows.column_step];
      }
      row.back() = rows.response[i];
      rotate_in(row.data(), width, width, triangle.data());
    }
    return;
  }
  std::vector<std::vector<double>> parts(std::clamp<std::size_t>(rows.count / width / 512, 1, 32));
  const int threads = threads_for(0.1 * rows.count * width * width);
  parallel_for(parts.size(), threads, [&](std::size_t part, int) {
    const std::size_t count = rows.count, tasks = parts.size();
    parts[part] = condensed(rows, count * part / tasks, count * (part + 1) / tasks);
  });
  for (std::vector<double>& part : parts) {
    for (std::size_t i = 0; i < part.size(); i += width) {
      rotate_in(&part[i], width, width, triangle.data());
    }
  }
}

}  // namespace evidens::models
