#pragma once

#include "sampling/maps.hpp"

namespace evidens::sampling {

/// Split R-hat of each column of (chain, draw, column); NaN for one that never changes.
///
/// Each chain is cut into `pieces` stretches of equal length, leaving out a remainder at its end,
/// and one draw in `every` is read. The result is the larger of the values for the draws and for
/// their absolute deviations, which shows chains that agree in location but not in spread.
void split_rhat(Values draws, std::size_t chains, std::size_t pieces, std::size_t every,
                std::span<double> rhat);

}  // namespace evidens::sampling
