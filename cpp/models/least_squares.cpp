#include "models/least_squares.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "models/kernels.hpp"
#include "support/threads.hpp"

namespace evidens::models {
namespace {

using Square = std::vector<double>;

Triangle upper(const Square& matrix, std::size_t width) {
  return {matrix.data(), width, static_cast<std::ptrdiff_t>(width)};
}

/// The upper triangle of A'A, where A has these columns, once edit(block, rows) has run on each
/// block. The parts are added in order, and do not depend on the threads.
template <class Edit>
Square products(std::span<const Column> columns, Edit edit) {
  const std::size_t width = columns.size(), rows = columns[0].size;
  std::vector<Square> parts(std::clamp<std::size_t>(rows / (1024 + 8 * width), 1, 32));
  const int threads = threads_for(rows * width * (0.5 + 0.025 * width));
  std::vector<std::vector<double>> blocks(threads);
  parallel_for(parts.size(), threads, [&](std::size_t part, int worker) {
    parts[part].resize(width * width);
    blocks[worker].resize((width + kTile) * kBlockStride);
    double* block = blocks[worker].data();
    block += -reinterpret_cast<std::uintptr_t>(block) % 64 / sizeof(double);
    const std::size_t end = rows * (part + 1) / parts.size();
    for (std::size_t first = rows * part / parts.size(); first < end; first += kBlockRows) {
      const std::size_t count = std::min(kBlockRows, end - first);
      for (std::size_t j = 0; j < width; ++j) {
        double* to = block + j * kBlockStride;
        const double* from = columns[j].read(first, count, to);
        if (from != to) std::copy_n(from, count, to);
        std::fill_n(to + count, 8, 0.0);
        if (j > 0 && columns[j].stride <= 8) columns[j].prefetch(first + count, kBlockRows);
      }
      edit(block, count);
      const std::size_t bytes = kBlockRows * columns[0].stride;
      const auto ahead =
          reinterpret_cast<std::uintptr_t>(columns[0].data) + (first + count) * columns[0].stride;
      EVIDENS_DISPATCH(add_products)(block, width, count, parts[part].data(), ahead, bytes);
      checkpoint();
    }
  });
  for (const Square& part : std::span(parts).subspan(1)) {
    std::ranges::transform(parts[0], part, parts[0].begin(), std::plus());
  }
  return std::move(parts[0]);
}

/// Adds `weight` times a row of a triangle, from its column `first` on, to `to`.
void add_row(Triangle source, std::size_t from, double weight, std::size_t first, double* to) {
  for (std::size_t k = first; weight != 0 && k < source.width; ++k)
    to[k] += weight * source(from, k);
}

/// Factorises `sums` in place. Returns an estimate of how many times that magnified their rounding,
/// from a solve whose signs are chosen to make it grow; NaN if a pivot is lost.
double factorise(Square& sums, std::size_t width) {
  std::vector<double> lengths(width), pulls(width);
  for (std::size_t j = 0; j < width; ++j) lengths[j] = std::sqrt(sums[j * width + j]);
  EVIDENS_DISPATCH(cholesky)(sums.data(), width);
  const Triangle factor = upper(sums, width);
  double worst = 0;
  for (std::size_t j = 0; j < width; ++j) {
    if (!(factor(j, j) > 1e-130)) return NAN;
    const double solved = (pulls[j] + std::copysign(lengths[j], pulls[j])) / factor(j, j);
    add_row(factor, j, -solved, j, pulls.data());
    worst = std::max(worst, solved * solved);
  }
  return worst;
}

}  // namespace

void innovations(std::span<const double> rows, std::span<double> stds, std::span<double> errors) {
  if (stds.empty()) return;
  const std::size_t width = rows.size() / stds.size(), columns = width - 1;
  const std::size_t rows_per_checkpoint = 1 + 100'000 / (width * width);
  std::vector<double> factor(columns * width), row(width);
  for (std::size_t j = 0; j < columns; ++j) factor[j * width + j] = 1;
  for (std::size_t i = 0; i < stds.size(); ++i) {
    if (i % rows_per_checkpoint == 0) checkpoint();
    row.assign(rows.data() + i * width, rows.data() + (i + 1) * width);
    double cosines = 1;
    for (std::size_t j = 0; j < columns; ++j) {
      if (row[j] == 0) continue;
      double* pivot = &factor[j * width];
      const double square = pivot[j] * pivot[j] + row[j] * row[j];
      const double length =
          std::isnormal(square) ? std::sqrt(square) : std::hypot(pivot[j], row[j]);
      const double cosine = pivot[j] / length, sine = row[j] / length;
      pivot[j] = length;
      cosines *= cosine;
      for (std::size_t k = j + 1; k < width; ++k) {
        const double above = pivot[k], below = row[k];
        pivot[k] = cosine * above + sine * below;
        row[k] = cosine * below - sine * above;
      }
    }
    stds[i] = 1 / cosines;
    errors[i] = row[columns];
  }
}

std::vector<double> triangulate(std::span<const Column> columns, Triangle prior) {
  const std::size_t width = prior.width;
  // A log evidence feels the rounding once for each row.
  const double tolerated = std::clamp(1e9 / (columns[0].size + 1), 1e2, 1e4);
  Square first = products(columns, [](double*, std::size_t) {});
  for (std::size_t i = 0; i < width; ++i) {
    for (std::size_t j = i; j < width; ++j) add_row(prior, i, prior(i, j), j, &first[j * width]);
  }
  const double growth = factorise(first, width);
  if (!(growth > tolerated)) return std::isnan(growth) ? Square() : std::move(first);

  const auto divide = [&](double* block, std::size_t count) {
    EVIDENS_DISPATCH(divide_rows)(block, kBlockStride, count, upper(first, width));
  };
  std::vector<Column> prior_columns;
  for (std::size_t j = 0; j < width; ++j) {
    prior_columns.push_back(Column::of(prior.data + j, width));
    prior_columns[j].stride *= width;
  }
  Square second = products(columns, divide), both(width * width);
  std::ranges::transform(second, products(prior_columns, divide), second.begin(), std::plus());
  if (!(factorise(second, width) <= tolerated)) return {};
  for (std::size_t i = 0; i < width; ++i) {
    for (std::size_t j = i; j < width; ++j) {
      add_row(upper(first, width), j, second[i * width + j], j, &both[i * width]);
    }
  }
  return both;
}

std::vector<double> means_and_scatter(std::span<const Column> columns) {
  const std::size_t width = columns.size(), rows = columns[0].size;
  std::vector<double> found((1 + width) * width);
  for (std::size_t j = 0; j < width; ++j) {
    double sample[15];
    for (std::size_t i = 0; i < 15; ++i)
      sample[i] = std::fmax(columns[j][rows * i / 15], -INFINITY);
    std::ranges::nth_element(sample, sample + 7);
    found[j] = sample[7];
  }
  const double one = 1;
  std::vector<Column> all(columns.begin(), columns.end());
  all.push_back(Column::of(&one, rows));
  all.back().stride = 0;
  const Square sums = products(all, [&](double* block, std::size_t count) {
    for (std::size_t j = 0; j < width; ++j, block += kBlockStride) {
      std::for_each_n(block, count, [origin = found[j]](double& value) { value -= origin; });
    }
  });
  const Triangle sum = upper(sums, width + 1);
  for (std::size_t i = 0; i < width; ++i) {
    found[i] += sum(i, width) / rows;
    for (std::size_t j = 0; j <= i; ++j) {
      const double scatter = sum(j, i) - sum(j, width) / rows * sum(i, width);
      found[(1 + i) * width + j] = found[(1 + j) * width + i] = scatter;
    }
  }
  return found;
}

}  // namespace evidens::models
