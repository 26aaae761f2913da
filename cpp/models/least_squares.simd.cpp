#include "models/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::models {
namespace {

constexpr std::size_t kHeight = kRowsPerLane * kLanes;

/// Copies up to kHeight rows into `block`, column by column, padded with rows of zeros.
void gather(const Rows& rows, std::size_t begin, std::size_t count, double* block) {
  const double* from = rows.design + static_cast<std::ptrdiff_t>(begin) * rows.row_step;
  std::ptrdiff_t step = rows.row_step;
  for (std::size_t j = 0; j < rows.width; ++j, block += kHeight) {
    if (j + 1 == rows.width) {
      from = rows.response + begin, step = 1;
    } else if (j > 0) {
      from += rows.column_step;
    }
#pragma GCC unroll 8
    for (std::size_t i = 0; i < count; ++i) block[i] = from[static_cast<std::ptrdiff_t>(i) * step];
    for (std::size_t i = count; i < kHeight; ++i) block[i] = 0;
  }
}

Batch dot(const double* first, const double* second) {
  Batch sums[4] = {0.0, 0.0, 0.0, 0.0};
#pragma GCC unroll 16
  for (std::size_t i = 0; i < kRowsPerLane; ++i) {
    sums[i % 4] = xsimd::fma(load(first + i * kLanes), load(second + i * kLanes), sums[i % 4]);
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/// Reflects column j of the block onto the diagonal of `row`, which is row j of the triangles.
void reflect(std::size_t j, std::size_t width, double* block, double* row) {
  const double* column = block + j * kHeight;
  const Batch pivot = load(row + j * kLanes);
  const Batch length = xsimd::copysign(xsimd::sqrt(pivot * pivot + dot(column, column)), pivot);
  const Batch head = pivot + length, product = length * head;
  const Batch scale = xsimd::select(product < 1e-300, Batch(0.0), 1.0 / product);
  store(row + j * kLanes, -length);
  for (std::size_t k = j + 1; k < width; ++k) {
    double* other = block + k * kHeight;
    const Batch above = load(row + k * kLanes);
    const Batch share = xsimd::fma(head, above, dot(column, other)) * scale;
    store(row + k * kLanes, xsimd::fnma(share, head, above));
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kHeight; i += kLanes) {
      store(other + i, xsimd::fnma(share, load(column + i), load(other + i)));
    }
  }
}

}  // namespace

template <>
std::size_t reflect_rows<kIsa>(const Rows& rows, std::size_t begin, std::size_t end, double* work,
                               double* triangles) {
  const std::size_t width = rows.width;
  double* block = work + -reinterpret_cast<std::uintptr_t>(work) % sizeof(Batch) / sizeof(double);
  for (; begin < end; begin += kHeight) {
    gather(rows, begin, end - begin < kHeight ? end - begin : kHeight, block);
    for (std::size_t j = 0; j < width; ++j)
      reflect(j, width, block, triangles + j * width * kLanes);
  }
  return kLanes;
}

}  // namespace evidens::models
