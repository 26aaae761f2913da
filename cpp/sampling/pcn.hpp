#pragma once

#include <cstdint>

#include "sampling/mixture.hpp"
#include "sampling/model.hpp"

namespace evidens::sampling {

/// The state of many chains, updated in place.
struct Walkers {
  std::size_t count;
  double* frames;  ///< (count, mixture frames, white dimension)
  double* log_likelihood;
  std::int64_t* accepted;
  const std::uint64_t* keys;  ///< each chain's random stream
  std::uint64_t step;         ///< steps taken so far: the position in the streams
};

/// Where draws go. A chain's draws are contiguous, and chains lie `stride` numbers apart.
struct Trace {
  std::size_t thin;
  bool white;                         ///< store white coordinates, not parameters
  std::span<const std::size_t> keep;  ///< the coordinates to store; all of them if empty
  double* draws;                      ///< null to store nothing
  std::size_t draws_stride;
  double* log_likelihood;
  std::size_t log_likelihood_stride;
};

/// Takes `steps` preconditioned Crank-Nicolson steps in every chain.
///
/// A step draws a component of the mixture given the point, and moves by
/// y' = sqrt(1 - beta^2) y + beta scale xi in that component's frame. That is reversible for the
/// mixture, so accepting on likelihood * prior / mixture leaves the posterior invariant. With the
/// prior as the only component it is the textbook method (Cotter, Roberts, Stuart and White 2013).
/// The outcome does not depend on how chains or steps are divided between calls and threads.
void advance(const Model& model, const Mixture& mixture, const Move& move, const Walkers& walkers,
             std::size_t steps, const Trace& trace);

}  // namespace evidens::sampling
