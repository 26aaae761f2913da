#include "kde/tree.hpp"

#include "support/threads.hpp"

namespace evidens::kde {

Tree::Tree(std::span<const double> sorted, const double* their_weights)
    : values(sorted), weights(their_weights) {
  std::size_t nodes = (values.size() + kLeafSize - 1) / kLeafSize;
  for (std::size_t level = 0; level == 0 || levels.back().size() > 1; ++level) {
    levels.emplace_back(nodes);
    parallel_pieces(nodes, 512, threads_for(150.0 * nodes),
                    [&](std::size_t begin, std::size_t end) {
                      EVIDENS_DISPATCH(build_nodes)(*this, level, begin, end);
                    });
    nodes = (nodes + 1) / 2;
  }
}

ScaledSum Tree::sum(const Shape& shape, double bandwidth, double point, std::size_t skipped) const {
  return EVIDENS_DISPATCH(tree_sum)(*this, shape, bandwidth * shape.scale, point, skipped);
}

void Tree::sums(const Shape& shape, double bandwidth, std::span<const double> points,
                const std::int64_t* skipped, double* mantissas, double* exponents) const {
  const std::size_t size = points.size();
  parallel_pieces(size, 64, threads_for(1000.0 * size), [&](std::size_t begin, std::size_t end) {
    for (std::size_t j = begin; j < end; ++j) {
      const auto skip = static_cast<std::size_t>(skipped ? skipped[j] : -1);
      const ScaledSum found = sum(shape, bandwidth, points[j], skip);
      mantissas[j] = found.mantissa;
      exponents[j] = found.exponent;
    }
  });
}

}  // namespace evidens::kde
