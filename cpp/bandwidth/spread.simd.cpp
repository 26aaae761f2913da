#include "bandwidth/spread.hpp"

#include "support/simd.hpp"

namespace evidens::bandwidth {

template <>
std::size_t tally_bracket<kIsa>(const Block& block, Bracket& bracket, Row* inside) {
  const double low = bracket.low, high = bracket.high;
  const Batch zero(0.0);
  Batch below = zero, at_low = zero, at_high = zero;
  std::size_t found = 0;
  for (std::size_t word = 0; word < block.size; word += 64) {
    unsigned long long between = 0;
    for (std::size_t i = word; i < word + 64; i += kLanes) {
      const Batch value = load(block.values + i) * block.scale, weight = load(block.weights + i);
      below += xsimd::select(value < low, weight, zero);
      at_low += xsimd::select(value == low, weight, zero);
      at_high += xsimd::select(value == high, weight, zero);
      between |= ((value > low) & (value < high) & (weight > zero)).mask() << (i - word);
    }
    for (; between != 0; between &= between - 1) {
      const std::size_t i = word + __builtin_ctzll(between);
      inside[found++] = {std::min(high, std::max(low, block.values[i] * block.scale)),
                         block.weights[i]};
    }
  }
  bracket.below += xsimd::reduce_add(below);
  bracket.at_low += xsimd::reduce_add(at_low);
  bracket.at_high += xsimd::reduce_add(at_high);
  return found;
}

template <>
void tally_moments<kIsa>(const Block& block, Moments& moments) {
  Batch sum(0.0), squares(0.0);
  for (std::size_t i = 0; i < block.size; i += kLanes) {
    const Batch offset = (load(block.values + i) * block.scale - moments.centre) * moments.per_unit;
    const Batch weighted = offset * load(block.weights + i);
    sum += weighted;
    squares += weighted * offset;
  }
  moments.sum += xsimd::reduce_add(sum);
  moments.squares += xsimd::reduce_add(squares);
}

}  // namespace evidens::bandwidth
