#include "models/coalescent.hpp"

#include "support/simd.hpp"

namespace evidens::models {
namespace {

template <class Function>
void transform(double* values, std::size_t count, Function function) {
  for (; count >= kLanes; count -= kLanes, values += kLanes) store(values, function(load(values)));
  if (count > 0) store_first(values, count, function(load_first(values, count, 0.5)));
}

}  // namespace

template <>
void half_length_quantiles<kIsa>(double* values, std::size_t count, double epochs) {
  // Separate passes overlap better in the processor than one long chain of dependencies.
  transform(values, count, [](Batch level) { return xsimd::log(level); });
  transform(values, count, [=](Batch log_level) { return xsimd::expm1(log_level / -epochs); });
  transform(values, count, [](Batch odds) { return xsimd::log1p(1.0 / odds); });
}

template <>
void poisson_over_peak<kIsa>(double* values, std::size_t count, double sites) {
  const double scale = sites > 0 ? 1 / sites : 0;
  transform(values, count, [=](Batch mean) {
    return sites * xsimd::log(xsimd::max(mean * scale, Batch(1e-300))) + (sites - mean);
  });
  transform(values, count, [](Batch log_ratio) {
    // The comparison is false for the NaN that an infinite mean gives.
    return xsimd::exp(xsimd::select(log_ratio > -700.0, log_ratio, Batch(-700.0)));
  });
}

template <>
void negate_logs<kIsa>(double* values, std::size_t count) {
  transform(values, count, [](Batch value) { return -xsimd::log(value); });
}

template <>
void log1p_ratios<kIsa>(double* values, const double* divisors, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) values[i] /= divisors[i];
  transform(values, count, [](Batch ratio) { return xsimd::log1p(ratio); });
}

}  // namespace evidens::models
