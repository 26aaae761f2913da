#include "kde/tree.hpp"

#include <utility>

#include "kde/powers.hpp"
#include "kde/shape_batch.hpp"

namespace evidens::kde {
namespace {

constexpr std::size_t kTerms = Tree::kTerms;
/// A zero radius must still give finite powers.
constexpr double kLeastRadius = 1e-307;

struct Range {
  std::size_t begin, end;
};

Range range_of(const Tree& tree, std::size_t level, std::size_t index) {
  const std::size_t size = Tree::kLeafSize << level;
  return {index * size, std::min(tree.values.size(), (index + 1) * size)};
}

/// One point's walk down the tree. `Rule` sums whole nodes where it can, and single observations.
template <class Rule>
class Walk {
 public:
  Walk(const Tree& tree, const Rule& rule, double bandwidth, double point, std::size_t skipped)
      : tree_(tree), rule_(rule), bandwidth_(bandwidth), point_(point), skipped_(skipped) {}

  double total() const { return visit(tree_.levels.size() - 1, 0); }

 private:
  double v_of(double value) const { return (point_ - value) / bandwidth_; }

  double visit(std::size_t level, std::size_t index) const {
    if (index >= tree_.levels[level].size()) return 0;
    const Tree::Node& node = tree_.levels[level][index];
    const auto [begin, end] = range_of(tree_, level, index);
    const bool holds_skipped = begin <= skipped_ && skipped_ < end;
    if (!holds_skipped) {
      const double first = v_of(tree_.values[begin]), last = v_of(tree_.values[end - 1]);
      const double radius = node.radius == kLeastRadius ? 0 : node.radius / bandwidth_;
      double sum;
      if (rule_.sum_node(node, std::min(first, last), std::max(first, last), v_of(node.centre),
                         radius, sum)) {
        return sum;
      }
    }
    if (level > 0) return visit(level - 1, 2 * index) + visit(level - 1, 2 * index + 1);
    return holds_skipped ? directly(begin, skipped_) + directly(skipped_ + 1, end)
                         : directly(begin, end);
  }

  double directly(std::size_t begin, std::size_t end) const {
    const auto terms = [&](Batch difference) { return rule_.values(difference / bandwidth_); };
    return sum_terms(tree_.values.data(), tree_.weights, begin, end, point_, terms);
  }

  const Tree& tree_;
  const Rule& rule_;
  double bandwidth_, point_;
  std::size_t skipped_;
};

struct PolynomialRule {
  const Shape& shape;

  bool sum_node(const Tree::Node& node, double low, double high, double centre, double radius,
                double& sum) const {
    if (!(high >= shape.breaks.front()) || low > shape.breaks.back()) {
      sum = low > 0 ? shape.step * node.powers[0] : 0;
      return true;
    }
    if (low < shape.breaks.front() || high > shape.breaks.back()) return false;
    const std::size_t piece = shape.piece_at(low);
    if (piece != shape.piece_at(high)) return false;
    double taylor[kMaxTerms], magnitude = 0;
    shape.expand(piece, centre, shape.terms, taylor);
    sum = 0;
    for (std::size_t k = shape.terms; k-- > 0;) {
      sum = taylor[k] * node.powers[k] - radius * sum;
      magnitude = std::abs(taylor[k]) + std::abs(radius) * magnitude;
    }
    return std::abs(sum) >= 1e-5 * magnitude * node.powers[0];
  }

  Batch values(Batch v) const { return polynomial_values(shape, v); }
};

struct GaussianRule {
  const Shape& shape;
  /// Terms are multiplied by exp(scaled_by^2 / 2).
  double scaled_by;
  /// All observations past this |v| together add under 1e-15 of the nearest one's term.
  double cutoff;

  double density(double v) const {
    return kNormalPeak * std::exp((scaled_by - std::abs(v)) * (scaled_by + std::abs(v)) * 0.5);
  }

  bool sum_node(const Tree::Node& node, double low, double high, double centre, double radius,
                double& sum) const {
    if (low > cutoff || !(high >= -cutoff)) {
      sum = low > 0 ? shape.step * node.powers[0] : 0;
      return true;
    }
    // The first term left out is then below 1e-11 of the node's sum.
    const double growth = 3 + 0.5 * static_cast<double>(shape.terms - 1);
    if (!(std::abs(radius) * (std::abs(centre) + growth) <= 1.4)) return false;
    const std::size_t count = radius == 0 ? 1 : kTerms;
    if (std::abs(centre) > 1e15 && count > 1) return false;
    double derivatives[kTerms], power = 1;
    shape.gaussian_derivatives(centre, density(centre), count, derivatives);
    sum = 0;
    for (std::size_t k = 0; k < count; ++k, power *= radius) {
      sum += derivatives[k] * (power * kTaylorFactors<kTerms>[k] * node.powers[k]);
    }
    return true;
  }

  Batch values(Batch v) const { return gaussian_values(shape, v, scaled_by, cutoff); }
};

/// The observation nearest to the point, other than the skipped one; the size if there is none.
std::size_t nearest_to(std::span<const double> values, double point, std::size_t skipped) {
  std::size_t above = std::lower_bound(values.begin(), values.end(), point) - values.begin();
  std::size_t below = above - 1;  // wraps past the size if there is none
  if (above == skipped) ++above;
  if (below == skipped && below < values.size()) --below;
  if (below >= values.size()) return above;
  return above < values.size() && values[above] - point < point - values[below] ? above : below;
}

}  // namespace

template <>
void build_nodes<kIsa>(Tree& tree, std::size_t level, std::size_t begin, std::size_t end) {
  for (std::size_t index = begin; index < end; ++index) {
    const Range range = range_of(tree, level, index);
    const double low = tree.values[range.begin], high = tree.values[range.end - 1];
    Tree::Node& node = tree.levels[level][index];
    node.centre = low == high ? low : low / 2 + high / 2;
    node.radius = std::max({high - node.centre, node.centre - low, kLeastRadius});
    node.powers = {};
    const Frame frame{node.centre, 1 / node.radius, 0};
    if (level == 0) {
      add_powers(tree.values.data(), tree.weights, range.begin, range.end, frame, node.powers);
      continue;
    }
    const std::vector<Tree::Node>& children = tree.levels[level - 1];
    for (std::size_t i = 2 * index; i < std::min(2 * index + 2, children.size()); ++i) {
      Powers<kTerms> powers = children[i].powers;
      const double ratio = children[i].radius > kLeastRadius ? children[i].radius / node.radius : 0;
      double factor = 1;
      for (double& power : powers) power *= std::exchange(factor, factor * ratio);
      shift_powers(powers, frame(children[i].centre));
      node.powers += powers;
    }
  }
}

template <>
ScaledSum tree_sum<kIsa>(const Tree& tree, const Shape& shape, double bandwidth, double point,
                         std::size_t skipped) {
  if (!shape.gaussian()) {
    const PolynomialRule rule{shape};
    return {Walk(tree, rule, bandwidth, point, skipped).total(), 0};
  }
  const std::size_t nearest = nearest_to(tree.values, point, skipped);
  if (nearest >= tree.values.size()) return {0, 0};
  double distance = std::abs((point - tree.values[nearest]) / bandwidth);
  if (shape.step != 0) distance = std::min(distance, 40.0);
  if (!(distance < 1.3e154)) return {0, 0};
  const double log_others = std::log(tree.levels.back()[0].powers[0]) -
                            (tree.weights ? std::log(tree.weights[nearest]) : 0);
  const double margin = 2 * log_others + 70 + 5 * static_cast<double>(shape.terms - 1);
  const double cutoff = std::max(distance, std::sqrt(distance * distance + margin));
  const GaussianRule rule = shape.step != 0 ? GaussianRule{shape, 0, std::min(cutoff, 40.0)}
                                            : GaussianRule{shape, distance, cutoff};
  return {Walk(tree, rule, bandwidth, point, skipped).total(),
          -0.5 * rule.scaled_by * rule.scaled_by};
}

}  // namespace evidens::kde
