#include <numbers>

#include "sampling/kernels.hpp"
#include "support/simd.hpp"

namespace evidens::sampling {
namespace {

/// Calls add(x, index) on each vector of a row, with `neutral` in the lanes past its end.
template <class Add>
void for_each_vector(const double* row, std::size_t size, double neutral, Add add) {
  static constexpr double kLaneNumbers[kLine] = {0, 1, 2, 3, 4, 5, 6, 7};
  std::size_t i = 0;
  for (; i + kLanes <= size; i += kLanes) add(load(row + i), i);
  if (i < size) {
    const auto inside = load(kLaneNumbers) < static_cast<double>(size - i);
    add(xsimd::select(inside, load(row + i), Batch(neutral)), i);
  }
}

template <class Function>
[[gnu::flatten]] double sum_over(const double* row, std::size_t size, double neutral,
                                 Function function) {
  Batch sum = 0.0;
  for_each_vector(row, size, neutral, [&](Batch x, std::size_t i) { sum += function(x, i); });
  return xsimd::reduce_add(sum);
}

/// The row's padding is zero, so whole lines can be summed.
double sum_squares(const double* row, std::size_t size) {
  Batch sums[kLine / kLanes] = {};
  for (std::size_t i = 0; i < size; i += kLine) {
    for (std::size_t v = 0; v < kLine / kLanes; ++v) {
      const Batch x = load(row + i + v * kLanes);
      sums[v] = xsimd::fma(x, x, sums[v]);
    }
  }
  for (std::size_t v = 1; v < kLine / kLanes; ++v) sums[0] += sums[v];
  return xsimd::reduce_add(sums[0]);
}

/// 2 exp(r) on |r| <= log(2) / 2, constant term first: its series, economised.
constexpr double kTwiceExp[] = {2.0,
                                2.0000000000000133,
                                1.0000000000000038,
                                0.3333333333310865,
                                0.08333333333297595,
                                0.01666666677139053,
                                0.002777777790469414,
                                0.0003968234047227181,
                                4.960297089630131e-05,
                                5.528038978760467e-06,
                                5.526530433908132e-07};

/// exp(x) within 1e-15 for x from -700 on. Unlike xsimd's, it does not divide.
Batch exponential(Batch x) {
  constexpr double kLog2High = 0x1.62e42feep-1, kLog2Low = 0x1.a39ef35793c76p-33;
  // Adding this rounds to a whole number n, and leaves the exponent of 2^(n - 1) in the last bits.
  constexpr double kRounder = 0x1.8p52 + 1022;
  x = xsimd::min(xsimd::max(x, Batch(-700.0)), Batch(710.0));
  const Batch rounded = xsimd::fma(x, Batch(std::numbers::log2e), Batch(kRounder));
  const Batch n = rounded - kRounder;
  const Batch r = xsimd::fnma(n, Batch(kLog2Low), xsimd::fnma(n, Batch(kLog2High), x));
  const Batch square = r * r;
  Batch even = kTwiceExp[10], odd = kTwiceExp[9];
  for (int k = 8; k >= 0; k -= 2) even = xsimd::fma(even, square, Batch(kTwiceExp[k]));
  for (int k = 7; k >= 0; k -= 2) odd = xsimd::fma(odd, square, Batch(kTwiceExp[k]));
  const auto power = xsimd::bitwise_cast<std::uint64_t>(rounded) << 52;
  return xsimd::fma(odd, r, even) * xsimd::bitwise_cast<double>(power);
}

/// exp(-x) for x >= 0, but never so small that arithmetic on it turns subnormal and slow.
Batch decay(Batch x) { return exponential(-xsimd::min(x, Batch(100.0))); }

/// A term of a sum: linear + log(factor), or linear - log(factor).
struct Split {
  Batch linear, factor;
};

/// The sum of such terms, with one logarithm for the product of each `kStretch` vectors.
template <std::size_t kStretch, int kSign, class Function>
[[gnu::flatten]] double sum_split(const double* row, std::size_t size, Function split) {
  Batch sum = 0.0;
  for (std::size_t begin = 0; begin < size; begin += kStretch * kLanes) {
    Batch product = 1.0;
    const std::size_t length = size - begin < kStretch * kLanes ? size - begin : kStretch * kLanes;
    for_each_vector(row + begin, length, 100.0, [&](Batch x, std::size_t) {
      const Split term = split(x);
      sum += term.linear;
      product *= term.factor;
    });
    sum += double{kSign} * xsimd::log(product);
  }
  return xsimd::reduce_add(sum);
}

/// Each factor 1 + exp(-|x|) is at most 2, so hundreds of them have a finite product.
double sum_log_logistic(const double* row, std::size_t size) {
  return sum_split<512, -1>(row, size, [](Batch x) {
    return Split{xsimd::select(x > 0.0, Batch(0.0), x), 1.0 + decay(xsimd::abs(x))};
  });
}

/// (a + 5) exp(a^2 / 2) Phi(-a) on a >= 0, as a polynomial in (a - 5) / (a + 5): its Chebyshev
/// interpolant, constant term first.
constexpr double kScaledTail[] = {
    0.7691930497500614,     -0.6653825028900797,     0.49530561597030376,
    -0.31353315666969156,   0.16502036615836624,     -0.06911863873979271,
    0.02079506697189401,    -0.0029933764507055435,  -0.0007978706547228447,
    0.0005448973747335278,  -5.9370425184640665e-05, -4.975736456267914e-05,
    1.6667443487531622e-05, 3.969592524488876e-06,   -2.7467631253715456e-06,
    -3.211861445464395e-07, 4.1034190241121615e-07,  2.8641636383635213e-08,
    -5.261433231973988e-08, -2.1071993517860977e-09, 4.0220618974194424e-09};

/// The factor is at least 1e-18. Where it would be less, the linear part is below -1e34.
Split log_normal_cdf(Batch x) {
  const Batch reciprocal = 1.0 / (xsimd::min(xsimd::abs(x), Batch(3e17)) + 5.0);
  const Batch t = 1.0 - 10.0 * reciprocal, square = t * t;
  Batch even = kScaledTail[20], odd = kScaledTail[19];
#pragma GCC unroll 10
  for (int k = 18; k >= 0; k -= 2) even = xsimd::fma(even, square, Batch(kScaledTail[k]));
#pragma GCC unroll 10
  for (int k = 17; k >= 0; k -= 2) odd = xsimd::fma(odd, square, Batch(kScaledTail[k]));
  const Batch tail = xsimd::fma(odd, t, even) * reciprocal, half_square = 0.5 * x * x;
  const auto above = x > 0.0;
  return {xsimd::select(above, Batch(0.0), -half_square),
          xsimd::select(above, 1.0 - tail * decay(half_square), tail)};
}

double sum_log_normal_cdf(const double* row, std::size_t size) {
  return sum_split<16, 1>(row, size, [](Batch x) { return log_normal_cdf(x); });
}

}  // namespace

template <>
void sum_terms<kIsa>(const Sum& sum, const Rows& in, double* sums) {
  const std::size_t size = sum.size;
  const double* const counts = sum.counts;
  const auto each_row = [&, factor = sum.factor, constant = sum.constant](auto total) {
    for (std::size_t row = 0; row < in.count; ++row) {
      sums[row] = constant + factor * total(in[row], size);
    }
  };
  const auto each_term = [&](double neutral, auto function) {
    each_row(
        [&](const double* row, std::size_t) { return sum_over(row, size, neutral, function); });
  };
  switch (sum.term) {
    case Term::square:
      return each_row([](const double* row, std::size_t count) { return sum_squares(row, count); });
    case Term::log_logistic:
      return each_row(sum_log_logistic);
    case Term::log1p_square:
      return each_term(0.0, [](Batch x, std::size_t) { return xsimd::log1p(x * x); });
    case Term::log_normal_cdf:
      return each_row(sum_log_normal_cdf);
    case Term::count_minus_rate:
      return each_term(-100.0, [&](Batch x, std::size_t i) {
        return xsimd::fms(load(counts + i), x, exponential(x));
      });
  }
}

}  // namespace evidens::sampling
