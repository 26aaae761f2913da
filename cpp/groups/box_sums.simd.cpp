#include "groups/box_sums.hpp"

#include <array>

#include "support/simd.hpp"

namespace evidens::groups {
namespace {

using Terms = std::array<double, kBoxTerms>;

/// Row n holds the coefficients of He_n(v) / n!.
constexpr std::array<Terms, kBoxTerms> kHermite = [] {
  std::array<Terms, kBoxTerms> rows{{{1.0}, {0.0, 1.0}}};
  for (std::size_t n = 2; n < kBoxTerms; ++n) {
    for (std::size_t k = 0; k <= n; ++k) {
      rows[n][k] = ((k ? rows[n - 1][k - 1] : 0) - rows[n - 2][k]) / static_cast<double>(n);
    }
  }
  return rows;
}();

/// He_r(v - t) phi(v - t) is phi(v) times the sum over k of He_(r+k)(v) t^k / k!.
Terms polynomial_of(const double* powers, double plain, double linear) {
  std::array<Batch, kBoxTerms / kLanes> parts;
  parts.fill(Batch(0.0));
  for (std::size_t n = 0; n < kBoxTerms; ++n) {
    const Batch weight(plain * powers[n] +
                       (n ? linear * static_cast<double>(n) * powers[n - 1] : 0));
    for (std::size_t part = 0; part < parts.size(); ++part) {
      parts[part] = xsimd::fma(weight, load(&kHermite[n][part * kLanes]), parts[part]);
    }
  }
  Terms terms;
  for (std::size_t part = 0; part < parts.size(); ++part) store(&terms[part * kLanes], parts[part]);
  return terms;
}

}  // namespace

template <>
void add_box_sums<kIsa>(const kde::PowerSums& boxes, double width, const kde::Shape& shape,
                        std::span<const double> positions, double* sums) {
  const double plain = kde::kNormalPeak * shape.table[0];
  const double linear = shape.terms > 1 ? kde::kNormalPeak * shape.table[1] : 0;
  const double reach = shape.gaussian_reach();
  for (std::size_t box = 0, begin = 0, end = 0; box < boxes.cells(); ++box) {
    if (boxes.cell(box)[0] == 0) continue;
    const double centre = (static_cast<double>(box) + 0.5) * width;
    while (begin < positions.size() && positions[begin] < centre - reach) ++begin;
    while (end < positions.size() && positions[end] <= centre + reach) ++end;
    if (begin >= end) continue;
    const Terms terms = polynomial_of(boxes.cell(box), plain, linear);
    const auto share = [&](Batch position) {
      const Batch v = position - centre, square = v * v;
      Batch even(terms[kBoxTerms - 2]), odd(terms[kBoxTerms - 1]);
      for (std::size_t k = kBoxTerms - 2; k > 0; k -= 2) {
        even = xsimd::fma(even, square, Batch(terms[k - 2]));
        odd = xsimd::fma(odd, square, Batch(terms[k - 1]));
      }
      return xsimd::fma(odd, v, even) * xsimd::exp(-0.5 * square);
    };
    std::size_t j = begin;
    for (; j + kLanes <= end; j += kLanes) {
      store(sums + j, load(sums + j) + share(load(&positions[j])));
    }
    if (const std::size_t rest = end - j; rest > 0) {
      const Batch last = share(load_first(&positions[j], rest, centre));
      store_first(sums + j, rest, load_first(sums + j, rest) + last);
    }
  }
}

}  // namespace evidens::groups
