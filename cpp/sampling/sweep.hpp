#pragma once

#include "sampling/mixture.hpp"
#include "sampling/model.hpp"

namespace evidens::sampling {

/// Accepts or rejects a proposal block by block, for a regression about one Gaussian shape.
///
/// The misfit of a Gaussian adds up over coordinates, so in high dimension a whole proposal must be
/// timid where a block can be bold. White coordinates and predictors are linear in the shape's
/// frame, so all the blocks together cost one pass over each matrix.
class Sweep {
 public:
  Sweep(const Model& model, const Mixture& mixture, const Move& move, std::size_t capacity);

  /// Moves the blocks of `current` (records of both frames) to `proposed` (the shape's frame) where
  /// they are accepted. `spare` holds two normals for each block.
  void run(const Rows& current, const Rows& predictors, const Rows& proposed, const Rows& spare,
           std::int64_t* accepted);

 private:
  /// to = from + sign * change, for `size` entries of each row.
  void add(const Rows& from, double sign, const Rows& change, const Rows& to, std::size_t size);

  /// What the log acceptance ratio is the change of, less the part that one block holds.
  void score(const Rows& points, double* scores);

  const Model& model_;
  const Mixture& mixture_;
  const Move move_;
  const std::size_t dim_, predictors_at_;
  /// Records of white coordinates, then predictors.
  Records points_, trials_, steps_;
  Lines<Blend> blends_;
  Aligned scores_, trial_scores_, squares_, trial_squares_;
};

}  // namespace evidens::sampling
