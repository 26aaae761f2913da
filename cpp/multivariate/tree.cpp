#include "multivariate/tree.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "multivariate/ordering.hpp"
#include "multivariate/pieces.hpp"

namespace evidens::multivariate {
namespace {

/// Boxes grow by this share of their coordinates, to cover the rounding in whitening.
constexpr double kBoxSlack = 1e-9;

/// Past this whitened coordinate, rounding would show in a kernel's value. A compact kernel is more
/// sensitive near its edge, and the uniform one jumps there.
double whitening_limit(const Profile& profile) {
  if (profile.form == Profile::Form::gaussian) return 2048;
  return profile.form == Profile::Form::power && profile.power == 0 ? -1 : 48;
}

/// Each column's median over a few rows.
std::vector<double> middle_of(std::span<const double> rows, std::size_t dimensions) {
  const std::size_t size = rows.size() / dimensions, count = std::min<std::size_t>(size, 31);
  std::vector<double> middle(dimensions), picks(count);
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    for (std::size_t i = 0; i < count; ++i) {
      const double value = rows[i * size / count * dimensions + axis];
      picks[i] = std::isfinite(value) ? value : 0;
    }
    std::nth_element(picks.begin(), picks.begin() + count / 2, picks.end());
    middle[axis] = picks[count / 2];
  }
  return middle;
}

std::vector<std::size_t> order_of(std::span<const double> rows, std::size_t dimensions,
                                  std::size_t run, bool sorted) {
  if (sorted) return spatial_order(rows.data(), rows.size() / dimensions, dimensions, run);
  std::vector<std::size_t> order(rows.size() / dimensions);
  std::iota(order.begin(), order.end(), std::size_t{0});
  return order;
}

}  // namespace

Tree::Tree(std::span<const double> rows, std::span<const double> weights,
           std::span<const double> factor, std::size_t dimensions, Profile profile, bool sorted)
    : dimensions_(dimensions),
      size_(rows.size() / dimensions),
      leaf_rows_(profile.form == Profile::Form::gaussian || dimensions > 3 ? kMaxLeafRows : 64),
      profile_(profile),
      sorted_(sorted),
      series_(profile.series, profile.series + profile.terms),
      factor_(factor.begin(), factor.end()),
      centre_(middle_of(rows, dimensions)) {
  for (std::size_t k = 0; k < factor_.size(); ++k) {
    if (k % dimensions < k / dimensions && factor_[k] != 0) diagonal_ = false;
  }
  const std::vector<double> whitened = whiten(rows);
  order_ = order_of(whitened, dimensions, leaf_rows_, sorted);
  place_rows(whitened, weights);
  const std::size_t leaves = (size_ + leaf_rows_ - 1) / leaf_rows_;
  nodes_.resize(2 * leaves - 1);
  geometry_.resize(3 * dimensions * nodes_.size());
  link(0, 0, leaves);
  in_pieces(nodes_.size(), 1.0 * leaf_rows_ * dimensions, [&](std::size_t begin, std::size_t end) {
    for (std::size_t index = begin; index < end; ++index) {
      if (nodes_[index].right == 0) describe_leaf(index, rows);
    }
  });
  for (std::size_t index = nodes_.size(); index-- > 0;) {
    if (nodes_[index].right != 0) describe_parent(index);
  }
}

std::vector<double> Tree::whiten(std::span<const double> rows) const {
  const std::size_t d = dimensions_;
  std::vector<double> whitened(rows.size());
  const double cost = d * (diagonal_ ? 2.0 : 2 + 0.3 * d);
  in_pieces(rows.size() / d, cost, [&](std::size_t begin, std::size_t end) {
    for (std::size_t axis = 0; axis < d; ++axis) {
      const double* factor = &factor_[axis * d];
      const std::size_t earlier = diagonal_ ? 0 : axis;
      for (std::size_t row = begin; row < end; ++row) {
        double* z = &whitened[row * d];
        double rest = rows[row * d + axis] - centre_[axis];
        for (std::size_t k = 0; k < earlier; ++k) rest -= factor[k] * z[k];
        rest /= factor[axis];
        z[axis] = std::abs(rest) < kFarthest ? rest : std::copysign(kFarthest, rest);
      }
    }
  });
  return whitened;
}

void Tree::place_rows(std::span<const double> whitened, std::span<const double> weights) {
  const std::size_t d = dimensions_, padded = (size_ + kTileRows - 1) / kTileRows * kTileRows;
  const double total = weights.empty() ? size_ : std::reduce(weights.begin(), weights.end());
  order_.resize(padded, order_.back());
  rows_.resize(padded * d);
  weights_.resize(padded);
  in_pieces(padded, 3.0 + d, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      for (std::size_t k = 0; k < d; ++k) rows_[i * d + k] = whitened[order_[i] * d + k];
      if (i < size_) weights_[i] = (weights.empty() ? 1.0 : weights[order_[i]]) / total;
    }
  });
}

void Tree::link(std::size_t index, std::size_t first_leaf, std::size_t last_leaf) {
  Node& node = nodes_[index];
  node.begin = first_leaf * leaf_rows_;
  node.end = std::min(last_leaf * leaf_rows_, order_.size());
  const std::size_t half = (last_leaf - first_leaf) / 2;
  if (half == 0) return;
  node.right = index + 2 * half;
  link(index + 1, first_leaf, first_leaf + half);
  link(node.right, first_leaf + half, last_leaf);
}

void Tree::describe_leaf(std::size_t index, std::span<const double> raw_rows) {
  const std::size_t d = dimensions_;
  Node& leaf = nodes_[index];
  double *low = box(index), *high = low + d, *mean = high + d;
  leaf.weight = std::reduce(weights_.data() + leaf.begin, weights_.data() + leaf.end);
  for (std::size_t k = 0; k < d; ++k) {
    const double first = rows_[leaf.begin * d + k];
    double least = first, most = first, sum = 0, squares = 0;
    for (std::size_t i = leaf.begin; i < leaf.end; ++i) {
      const double z = rows_[i * d + k], moment = weights_[i] * (z - first);
      least = std::min(least, z);
      most = std::max(most, z);
      sum += moment;
      squares += moment * (z - first);
    }
    const double offset = leaf.weight > 0 ? sum / leaf.weight : 0;
    low[k] = least;
    high[k] = most;
    mean[k] = first + offset;
    leaf.scatter += squares - sum * offset;
    leaf.magnitude = std::max({leaf.magnitude, -least, most});
  }
  const double slack = kBoxSlack * (1 + leaf.magnitude);
  for (std::size_t k = 0; k < d; ++k) {
    low[k] -= slack;
    high[k] += slack;
  }
  leaf.raw = leaf.magnitude > whitening_limit(profile_);
  for (std::size_t i = leaf.begin; leaf.raw && i < leaf.end; ++i) {
    for (std::size_t k = 0; k < d; ++k) rows_[i * d + k] = raw_rows[order_[i] * d + k];
  }
  if (profile_.form != Profile::Form::gaussian) return;
  double weight = 1, logarithm = 0;
  for (std::size_t i = leaf.begin; i < leaf.end; ++i) {
    if (weights_[i] != weight) {
      weight = weights_[i];
      logarithm = std::log2(weight);
    }
    weights_[i] = logarithm;
  }
}

void Tree::describe_parent(std::size_t index) {
  const std::size_t d = dimensions_;
  Node& node = nodes_[index];
  const Node &left = nodes_[index + 1], &right = nodes_[node.right];
  const double *a = box(index + 1), *b = box(node.right);
  double* both = box(index);
  node.weight = left.weight + right.weight;
  node.scatter = left.scatter + right.scatter;
  node.magnitude = std::max(left.magnitude, right.magnitude);
  const double share = node.weight > 0 ? right.weight / node.weight : 0;
  for (std::size_t k = 0; k < d; ++k) {
    const double apart = b[2 * d + k] - a[2 * d + k];
    both[k] = std::min(a[k], b[k]);
    both[d + k] = std::max(a[d + k], b[d + k]);
    both[2 * d + k] = a[2 * d + k] + share * apart;
    node.scatter += left.weight * share * apart * apart;
  }
}

/// L^T s for each walker's s.
void Tree::turn_directions(const double* raw, double* whitened) const {
  const std::size_t d = dimensions_;
  std::fill_n(whitened, d * kMaxWalkers, 0.0);
  for (std::size_t axis = 0; axis < d; ++axis) {
    for (std::size_t k = diagonal_ ? axis : 0; k <= axis; ++k) {
      for (std::size_t i = 0; i < kMaxWalkers; ++i) {
        whitened[k * kMaxWalkers + i] += factor_[axis * d + k] * raw[axis * kMaxWalkers + i];
      }
    }
  }
}

void Tree::sum(const Query& query, double* logs, double* offsets) const {
  const auto points = query.points, directions = query.directions;
  const auto skip = query.skip;
  const std::size_t d = dimensions_, run = EVIDENS_DISPATCH(walker_count)();
  TreeView tree{d,
                profile_,
                factor_.data(),
                diagonal_,
                nodes_.data(),
                geometry_.data(),
                rows_.data(),
                weights_.data()};
  tree.profile.series = series_.data();
  const std::vector<double> whitened = whiten(points);
  const auto order = order_of(whitened, d, run, sorted_ && nodes_.size() > 7);
  std::vector<std::size_t> position(skip.empty() ? 0 : size_);
  for (std::size_t i = 0; i < position.size(); ++i) position[order_[i]] = i;

  const std::size_t table = d * kMaxWalkers, groups = (order.size() + run - 1) / run;
  const double group_cost = 2.0 * (d + 2) * std::min<double>(size_, 5000) + 100;
  in_pieces(groups, group_cost, [&](std::size_t begin, std::size_t end) {
    std::vector<double> room(5 * table);
    std::size_t skipped[kMaxWalkers];
    double sums[kMaxWalkers], means[kMaxWalkers];
    Walkers walkers{0,
                    &room[0],
                    &room[table],
                    skip.empty() ? nullptr : skipped,
                    std::log2(query.tolerance),
                    std::log2(query.floor),
                    &room[2 * table],
                    directions.empty() ? nullptr : &room[3 * table],
                    &room[4 * table]};
    for (std::size_t first = begin * run; first < end * run; first += run) {
      walkers.count = std::min(run, order.size() - first);
      for (std::size_t i = 0; i < run; ++i) {
        const std::size_t point = order[first + std::min(i, walkers.count - 1)];
        for (std::size_t k = 0; k < d; ++k) {
          room[k * kMaxWalkers + i] = points[point * d + k];
          room[table + k * kMaxWalkers + i] = whitened[point * d + k];
          if (!directions.empty())
            room[3 * table + k * kMaxWalkers + i] = directions[point * d + k];
        }
        if (!skip.empty()) skipped[i] = position[static_cast<std::size_t>(skip[point]) % size_];
      }
      if (!directions.empty()) turn_directions(&room[3 * table], &room[4 * table]);
      EVIDENS_DISPATCH(walk)(tree, walkers, sums, means);
      for (std::size_t i = 0; i < walkers.count; ++i) {
        logs[order[first + i]] = sums[i];
        if (!directions.empty()) offsets[order[first + i]] = means[i];
      }
    }
  });
}

}  // namespace evidens::multivariate
