#include <algorithm>

#include "kde/shape_batch.hpp"

namespace evidens::kde {

template <>
void shape_values<kIsa>(const Shape& shape, std::span<const double> u, double* values) {
  const auto at = [&](Batch v) {
    v /= shape.scale;
    return xsimd::select(
        xsimd::isnan(v), v,
        shape.gaussian() ? gaussian_values(shape, v) : polynomial_values(shape, v));
  };
  std::size_t i = 0;
  for (; i + kLanes <= u.size(); i += kLanes) store(values + i, at(load(&u[i])));
  if (i < u.size()) store_first(values + i, u.size() - i, at(load_first(&u[i], u.size() - i)));
}

}  // namespace evidens::kde
