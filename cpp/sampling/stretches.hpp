#pragma once

#include "sampling/maps.hpp"

namespace evidens::sampling {

/// Sums over consecutive stretches of each chain, from which split R-hat follows.
///
/// `draws` is (chain, draw, column), and each chain is cut into `pieces` stretches of equal length,
/// leaving out a remainder at its end. With x = (draw - centre) * scale, `sums` gets
/// (chain * pieces, 3, column): the sums of x, |x| and x^2. One pass, on the threads.
void stretch_sums(Values draws, std::size_t chains, std::size_t pieces, Values centre, Values scale,
                  std::span<double> sums);

}  // namespace evidens::sampling
