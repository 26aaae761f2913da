#include "models/kernels.hpp"

#include <bit>
#include <cmath>
#include <cstring>
#include <numbers>

#include "support/random.hpp"
#include "support/simd.hpp"

namespace evidens::models {
namespace {

using Bits = xsimd::batch<std::uint64_t>;

/// log(1 + gap / base) for a positive base and gap >= 0, within a few ULP, with one division.
/// The difference of two bit patterns gives the power of 2 nearest to their ratio. What is left
/// is 2 atanh(s) with |s| < 0.21.
[[gnu::always_inline]] inline Batch log1p_ratio(Batch gap, Batch base) {
  const Bits base_bits = xsimd::bitwise_cast<std::uint64_t>(base);
  const Bits distance = xsimd::bitwise_cast<std::uint64_t>(base + gap) - base_bits;
  const Bits power = (distance + Bits(std::uint64_t{1} << 51)) >> 52;
  const Batch scaled = xsimd::bitwise_cast<double>(base_bits + (power << 52));
  const Batch s = ((base - scaled) + gap) / ((base + scaled) + gap), square = s * s;
  // Alternate terms form two short chains, which overlap in the processor.
  const Batch fourth = square * square;
  Batch even = xsimd::fma(Batch(2.0 / 21), fourth, Batch(2.0 / 17)), odd(2.0 / 19);
#pragma GCC unroll 4
  for (int divisor = 13; divisor > 0; divisor -= 4) {
    even = xsimd::fma(even, fourth, Batch(2.0 / divisor));
    odd = xsimd::fma(odd, fourth, Batch(2.0 / (divisor + 2)));
  }
  const Batch series = xsimd::fma(odd, square, even);
  const Bits shifted = power | Bits(std::bit_cast<std::uint64_t>(0x1p52));
  return xsimd::fma(s, series, (xsimd::bitwise_cast<double>(shifted) - 0x1p52) * std::numbers::ln2);
}

template <class Function>
[[gnu::flatten]] void transform(double* values, std::size_t count, Function function) {
  for (; count >= kLanes; count -= kLanes, values += kLanes) store(values, function(load(values)));
  if (count > 0) store_first(values, count, function(load_first(values, count, 0.5)));
}

}  // namespace

template <>
void draw_uniforms<kIsa>(double* values, std::size_t count, std::uint64_t key) {
  // The compiler vectorises this, since it makes doubles from bits and not by conversion.
  for (std::size_t i = 0; i < count; ++i, key += kStreamStep) {
    const std::uint64_t bits = scramble(key) >> 12 | std::bit_cast<std::uint64_t>(1.0);
    values[i] = std::bit_cast<double>(bits) - (1 - 0x1p-53);
  }
}

template <>
void negate_logs<kIsa>(double* values, std::size_t count) {
  transform(values, count, [](Batch value) { return log1p_ratio(1.0 - value, value); });
}

template <>
void take_expm1<kIsa>(double* values, std::size_t count) {
  transform(values, count, [](Batch value) { return xsimd::expm1(value); });
}

template <>
void half_length_quantiles<kIsa>(double* values, std::size_t count, double epochs) {
  // Separate passes overlap better in the processor than one long chain of dependencies.
  negate_logs<kIsa>(values, count);
  transform(values, count, [=](Batch minus_log) { return xsimd::expm1(minus_log * (1 / epochs)); });
  transform(values, count, [](Batch odds) { return log1p_ratio(Batch(1.0), odds); });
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
void log1p_ratios<kIsa>(double* values, const double* divisors, std::size_t count) {
  for (; count >= kLanes; count -= kLanes, values += kLanes, divisors += kLanes) {
    store(values, log1p_ratio(load(values), load(divisors)));
  }
  store_first(values, count,
              log1p_ratio(load_first(values, count), load_first(divisors, count, 1.0)));
}

template <>
Sums sum_about<kIsa>(const double* values, std::size_t count, double centre, double scale) {
  Batch first = 0.0, second = 0.0;
  const auto gaps = [&](Batch batch) { return (batch - centre) * scale; };
  std::size_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const Batch a = gaps(load(values + i)), b = gaps(load(values + i + kLanes));
    first += a + b;
    second += xsimd::fma(a, a, b * b);
  }
  for (; i < count; i += kLanes) {
    const Batch a = gaps(load_first(values + i, count - i, centre));
    first += a;
    second += a * a;
  }
  return {xsimd::reduce_add(first), xsimd::reduce_add(second)};
}

template <>
double sum_counts<kIsa>(const double* counts, const double* limits, std::size_t count) {
  Batch sum = 0.0;
  Batch::batch_bool_type sound(true);
  const auto add = [&](Batch value, Batch limit) {
    sum += value;
    sound = sound & (xsimd::abs(xsimd::nearbyint(value)) == value) & (value <= limit);
  };
  std::size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) add(load(counts + i), load(limits + i));
  add(load_first(counts + i, count - i), load_first(limits + i, count - i));
  return xsimd::all(sound) ? xsimd::reduce_add(sum) : NAN;
}

template <>
double sum_integer_counts<kIsa>(const char* counts, std::uint64_t limit, std::size_t count) {
  std::uint64_t sum = 0, signs = 0, value;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    std::memcpy(&value, counts + i * sizeof value, sizeof value);
    sum += value;
    signs |= value | (limit - value);
  }
  return signs >> 63 ? NAN : static_cast<double>(sum);
}

}  // namespace evidens::models
