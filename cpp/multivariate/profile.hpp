#pragma once

#include <cstddef>

namespace evidens::multivariate {

/// A radial kernel without its constant, as a function of the whitened distance r. All but the
/// Gaussian are 0 beyond r = 1.
struct Profile {
  enum class Form {
    gaussian,  ///< exp(-r^2 / 2)
    power,     ///< (1 - r^2)^power
    cone,      ///< 1 - r
    series     ///< A Chebyshev series in 2 sqrt(1 - r) - 1.
  };

  Form form;
  int power;
  const double* series;
  std::size_t terms;
};

}  // namespace evidens::multivariate
