#include "models/innovations.hpp"

#include <cmath>
#include <vector>

#include "support/interrupt.hpp"

namespace evidens::models {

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
      double* pivot = &factor[j * width];
      const double square = pivot[j] * pivot[j] + row[j] * row[j];
      const double length = std::isinf(square) ? std::hypot(pivot[j], row[j]) : std::sqrt(square);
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

}  // namespace evidens::models
