#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace evidens::networks {

class SubsetTable;

/// Node numbers in increasing order.
using Parents = std::vector<std::size_t>;

/// The log marginal likelihood of one column given others. An object keeps working memory, so each
/// thread takes its own `clone`; the clones share the data.
class Likelihood {
 public:
  /// A clone that is used often may build an index of the data first.
  enum class Use { once, often };

  virtual ~Likelihood() = default;
  virtual std::unique_ptr<Likelihood> clone(Use use) const = 0;

  /// About what one family costs a clone that is used once.
  virtual double nanoseconds() const = 0;

  virtual double family(std::size_t node, const Parents& parents) = 0;

  /// scores[u] = family(node, parents + u) for all u at once. The entries of the node and its
  /// parents mean nothing.
  virtual void additions(std::size_t node, const Parents& parents, double* scores) = 0;

  /// Stores every family with at most `max_parents` parents, and leaves other entries alone.
  virtual void tabulate(std::size_t max_parents, SubsetTable& table) const = 0;
};

/// BGe and normal-inverse-gamma scores have one form. For node v with k parents P it is
///   constant[k] - log det(M_PP) / 2 - exponent[k] log(M_vv + shift - M_vP inverse(M_PP) M_Pv).
struct GaussianTerms {
  std::vector<double> matrix;  ///< M: the scatter matrix plus the prior's ridge, nodes x nodes
  double shift = 0;
  std::vector<double> constant, exponent;
};

std::unique_ptr<Likelihood> gaussian_likelihood(GaussianTerms terms);

/// The BDeu score of categorical columns.
struct DiscreteTerms {
  std::unique_ptr<std::uint16_t[]> codes;  ///< nodes x rows, each below its column's levels
  std::vector<std::size_t> levels;
  std::size_t rows = 0;
  double imaginary_size = 1;
};

/// A column of codes as the caller holds it: contiguous integers of 1, 2, 4 or 8 bytes.
struct Codes {
  const void* data;
  std::size_t bytes_each;
};

/// Copies the columns into `terms.codes`. A code out of range becomes the last level.
std::unique_ptr<Likelihood> discrete_likelihood(const std::vector<Codes>& columns,
                                                DiscreteTerms terms);

}  // namespace evidens::networks
