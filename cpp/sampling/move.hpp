#pragma once

namespace evidens::sampling {

/// The settings of a step.
struct Move {
  double beta;
  /// The chance of an independent draw from the whole mixture, which can change modes.
  double jump_rate;
  /// The log acceptance ratio is the change in
  /// temperature * log likelihood + correction * log(prior / mixture).
  double temperature;
  double correction;
};

/// The log of a uniform number from two normals, whose squared length is exponential.
[[gnu::always_inline]] inline double log_uniform(const double* normals) {
  return -0.5 * (normals[0] * normals[0] + normals[1] * normals[1]);
}

}  // namespace evidens::sampling
