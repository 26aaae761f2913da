#include <cmath>

#include "models/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::models {
namespace {

/// Takes from `target` the first j vectors at `sources`, weighted by column j of `weights`.
void subtract_earlier(double* __restrict target, const double* sources, std::size_t stride,
                      std::size_t length, Triangle weights, std::size_t j) {
  std::size_t i = 0;
  for (; i + 4 <= j; i += 4, sources += 4 * stride) {
    const double a = weights(i, j), b = weights(i + 1, j), c = weights(i + 2, j);
    const double d = weights(i + 3, j);
    if (a == 0 && b == 0 && c == 0 && d == 0) continue;
    for (std::size_t k = 0; k < length; ++k) {
      target[k] = target[k] - a * sources[k] - b * sources[stride + k] -
                  c * sources[2 * stride + k] - d * sources[3 * stride + k];
    }
  }
  for (; i < j; ++i, sources += stride) {
    const double weight = weights(i, j);
    for (std::size_t k = 0; weight != 0 && k < length; ++k) target[k] -= weight * sources[k];
  }
}

void scale(double* values, std::size_t count, double factor) {
  for (std::size_t k = 0; factor != 1 && k < count; ++k) values[k] *= factor;
}

}  // namespace

template <>
void add_products<kIsa>(const double* block, std::size_t width, std::size_t height, double* sums,
                        std::uintptr_t ahead, std::size_t bytes) {
  const std::size_t tiles = (width + kTile - 1) / kTile;
  const std::size_t step = bytes / (tiles * (tiles + 1) / 2 * kBlockRows / kLanes) + 1;
  for (std::size_t i = 0; i < width; i += kTile) {
    for (std::size_t j = i; j < width; j += kTile) {
      Batch tile[kTile * kTile];
      for (Batch& sum : tile) sum = 0.0;
      for (std::size_t row = 0; row < height; row += kLanes, ahead += step) {
        __builtin_prefetch(reinterpret_cast<const void*>(ahead), 0, 2);
#pragma GCC unroll 9
        for (std::size_t k = 0; k < kTile * kTile; ++k) {
          const Batch left = load(block + (i + k / kTile) * kBlockStride + row);
          tile[k] = xsimd::fma(left, load(block + (j + k % kTile) * kBlockStride + row), tile[k]);
        }
      }
#pragma GCC unroll 9
      for (std::size_t k = 0; k < kTile * kTile; ++k) {
        const std::size_t a = i + k / kTile, b = j + k % kTile;
        if (a <= b && b < width) sums[a * width + b] += xsimd::reduce_add(tile[k]);
      }
    }
  }
}

template <>
void cholesky<kIsa>(double* matrix, std::size_t width) {
  const Triangle factor{matrix, width, static_cast<std::ptrdiff_t>(width)};
  for (std::size_t j = 0; j < width; ++j) {
    double* pivot = matrix + j * width + j;
    subtract_earlier(pivot, matrix + j, width, width - j, factor, j);
    scale(pivot, width - j, 1 / std::sqrt(*pivot));
  }
}

template <>
void divide_rows<kIsa>(double* columns, std::size_t stride, std::size_t height, Triangle divisor) {
  for (std::size_t j = 0; j < divisor.width; ++j) {
    subtract_earlier(columns + j * stride, columns, stride, height, divisor, j);
    scale(columns + j * stride, height, 1 / divisor(j, j));
  }
}

}  // namespace evidens::models
