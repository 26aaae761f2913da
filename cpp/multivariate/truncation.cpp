#include "multivariate/truncation.hpp"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "support/threads.hpp"

namespace evidens::multivariate {

void truncate(const KernelChain& chain, std::span<const Rule> rules, std::span<const double> below,
              std::span<const double> above, double* to) {
  const std::size_t axes = chain.axes, size = below.size() / axes;
  const double cost = 50 + rules.back().nodes * axes * (4 + 0.2 * axes);
  const std::size_t piece = 32 * static_cast<std::size_t>(1 + 5e3 / cost);
  const auto depth = [](const Ends& ends) { return std::min(-ends.below, ends.above); };
  parallel_pieces(size, piece, threads_for(cost * size), [&](std::size_t begin, std::size_t end) {
    std::vector<std::vector<Ends>> by_count(axes + 1);
    std::vector<Ends> near;
    for (std::size_t point = begin; point < end; ++point) {
      for (std::size_t k = 0; k < axes + 2; ++k) to[k * size + point] = 0;
      near.clear();
      for (std::size_t axis = 0; axis < axes; ++axis) {
        const Ends ends{point, axis, below[axis * size + point], above[axis * size + point]};
        if (!std::isfinite(depth(ends))) continue;
        near.insert(std::ranges::upper_bound(near, depth(ends), {}, depth), ends);
      }
      for (const Ends& ends : near) by_count[near.size()].push_back(ends);
    }
    for (std::size_t count = 1; count <= axes; ++count) {
      const std::vector<Ends>& ends = by_count[count];
      if (ends.empty()) continue;
      const Rule& rule = rules[std::min(count, rules.size()) - 1];
      const std::unique_ptr<Lanes[]> room(new Lanes[(count + 4) * (count + rule.nodes)]);
      const Cuts cuts{ends.data(), ends.size() / count, count, rule, room.get(), to, size};
      EVIDENS_DISPATCH(cut_points)(chain, cuts);
    }
  });
}

}  // namespace evidens::multivariate
