#include "sampling/sweep.hpp"

#include <algorithm>

namespace evidens::sampling {

Sweep::Sweep(const Model& model, const Mixture& mixture, const Move& move, std::size_t capacity)
    : model_(model),
      mixture_(mixture),
      move_(move),
      dim_(model.prior->inputs),
      predictors_at_(padded(dim_)),
      points_(capacity, predictors_at_ + model.predictors()),
      trials_(capacity, predictors_at_ + model.predictors()),
      steps_(capacity, dim_),
      blends_(capacity),
      scores_(capacity),
      trial_scores_(capacity),
      squares_(capacity),
      trial_squares_(capacity) {}

void Sweep::add(const Rows& from, double sign, const Rows& change, const Rows& to,
                std::size_t size) {
  for (std::size_t row = 0; row < from.count; ++row) {
    blends_[row] = {from[row], change[row], to[row], 1, sign};
  }
  EVIDENS_DISPATCH(blend)(blends_.data(), from.count, size);
}

void Sweep::score(const Rows& points, double* scores) {
  model_.likelihood->evaluate(points.at(predictors_at_), scores);
  EVIDENS_DISPATCH(sum_terms)({dim_}, points, squares_.data());
  for (std::size_t row = 0; row < points.count; ++row) {
    scores[row] = move_.temperature * scores[row] - move_.correction * squares_[row] / 2;
  }
}

void Sweep::run(const Rows& current, const Rows& predictors, const Rows& proposed,
                const Rows& spare, std::int64_t* accepted) {
  const std::size_t count = current.count, width = predictors_at_ + model_.predictors();
  const Rows points = points_.first(count), trials = trials_.first(count);
  const Rows standard = current.at(padded(dim_)), steps = steps_.first(count);
  for (std::size_t row = 0; row < count; ++row) {
    std::copy_n(current[row], dim_, points[row]);
    std::copy_n(predictors[row], model_.predictors(), points[row] + predictors_at_);
  }
  add(proposed, -1, standard, steps, dim_);
  score(points, scores_.data());
  const auto sum = EVIDENS_DISPATCH(sum_terms);
  std::size_t begin = 0, number = 0;
  for (const auto& [to_white, to_predictors] : mixture_.blocks) {
    const std::size_t size = to_white->inputs;
    to_white->apply(steps.at(begin), trials);
    to_predictors->apply(steps.at(begin), trials.at(predictors_at_));
    add(points, 1, trials, trials, width);
    score(trials, trial_scores_.data());
    sum({size}, standard.at(standard.offset + begin), squares_.data());
    sum({size}, proposed.at(proposed.offset + begin), trial_squares_.data());
    for (std::size_t row = 0; row < count; ++row) {
      const double gain = trial_scores_[row] - scores_[row] +
                          move_.correction * (trial_squares_[row] - squares_[row]) / 2;
      if (!(gain >= log_uniform(spare[row] + 2 * number))) continue;
      std::swap(points_[row], trials_[row]);
      std::copy_n(proposed[row] + begin, size, standard[row] + begin);
      scores_[row] = trial_scores_[row];
      ++accepted[row];
    }
    begin += size;
    ++number;
  }
  for (std::size_t row = 0; row < count; ++row) std::copy_n(points[row], dim_, current[row]);
}

}  // namespace evidens::sampling
