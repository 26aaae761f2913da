#include "support/column.hpp"

#include <cstdint>
#include <cstring>

#include "support/simd.hpp"

namespace evidens {
namespace {

template <class Number>
void convert(const char* from, std::ptrdiff_t stride, std::size_t count, double* to) {
  const auto copy = [&](auto step) {
    for (std::size_t i = 0; i < count; ++i) {
      Number number;
      std::memcpy(&number, from + static_cast<std::ptrdiff_t>(i) * step, sizeof number);
      to[i] = static_cast<double>(number);
    }
  };
  // A stride known at compile time lets the compiler vectorise the contiguous case.
  if (stride == sizeof(Number)) {
    copy(std::integral_constant<std::ptrdiff_t, sizeof(Number)>{});
  } else {
    copy(stride);
  }
}

}  // namespace

template <>
void convert_column<kIsa>(const Column& column, const char* from, std::size_t count, double* to) {
  switch (column.type) {
    case Column::Type::float64:
      return convert<double>(from, column.stride, count, to);
    case Column::Type::float32:
      return convert<float>(from, column.stride, count, to);
    case Column::Type::int64:
      return convert<std::int64_t>(from, column.stride, count, to);
    case Column::Type::int32:
      return convert<std::int32_t>(from, column.stride, count, to);
  }
}

}  // namespace evidens
