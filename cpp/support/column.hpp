#pragma once

#include <cstddef>

#include "support/isa.hpp"

namespace evidens {

/// A non-owning view of numbers at any stride, read as doubles block by block, so that float32,
/// integer and strided arrays need no copy. Another thread may edit the numbers meanwhile: never
/// index memory by a value that was checked in an earlier read.
struct Column {
  enum class Type { float64, float32, int64, int32 };

  const char* data = nullptr;
  std::size_t size = 0;
  std::ptrdiff_t stride = sizeof(double);
  Type type = Type::float64;

  static Column of(const double* values, std::size_t size) {
    return {reinterpret_cast<const char*>(values), size};
  }

  /// False for an absent column, such as the weights of an unweighted sample.
  explicit operator bool() const { return data != nullptr; }

  /// Values [begin, begin + count): in place if they are contiguous doubles, else in `buffer`.
  const double* read(std::size_t begin, std::size_t count, double* buffer) const;

  /// Starts loading a block that will be read soon, which may lie past the end.
  void prefetch(std::size_t begin, std::size_t count) const {
    if (begin + count > size || stride <= 0 || stride > 64) return;
    const char* from = data + begin * stride;
    for (std::size_t byte = 0; byte < count * stride; byte += 64) __builtin_prefetch(from + byte);
  }

  double operator[](std::size_t index) const {
    double value;
    return *read(index, 1, &value);
  }
};

template <Isa>
void convert_column(const Column& column, const char* from, std::size_t count, double* to);

}  // namespace evidens
