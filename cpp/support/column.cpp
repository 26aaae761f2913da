#include "support/column.hpp"

#include <cstdint>

namespace evidens {

const double* Column::read(std::size_t begin, std::size_t count, double* buffer) const {
  const char* from = data + static_cast<std::ptrdiff_t>(begin) * stride;
  if (type == Type::float64 && stride == sizeof(double) &&
      reinterpret_cast<std::uintptr_t>(from) % alignof(double) == 0) {
    return reinterpret_cast<const double*>(from);
  }
  EVIDENS_DISPATCH(convert_column)(*this, from, count, buffer);
  return buffer;
}

}  // namespace evidens
