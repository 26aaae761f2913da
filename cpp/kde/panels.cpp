#include "kde/panels.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/threads.hpp"

namespace evidens::kde {
namespace {

/// Points go in groups, whose searches and polynomials overlap in the processor.
constexpr std::size_t kGroup = 8;
template <class T>
using Group = std::array<T, kGroup>;

/// Stores `work(group)` for each group of the inputs. The last group is padded.
template <class Work>
void by_groups(std::span<const double> inputs, double* results, const Work& work) {
  constexpr std::size_t kChunk = 256 * kGroup;
  const std::size_t size = inputs.size();
  parallel_pieces(size, kChunk, threads_for(30.0 * size), [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; i += kGroup) {
      Group<double> group;
      for (std::size_t j = 0; j < kGroup; ++j) group[j] = inputs[std::min(i + j, size - 1)];
      std::copy_n(work(group).begin(), std::min(kGroup, size - i), results + i);
    }
  });
}

/// For each value, the last of `count` starts that is less than it, or else the first.
Group<std::size_t> panels_of(const Group<double>& values, const double* starts, std::size_t count) {
  Group<std::size_t> panels{};
  for (; count > 1; count -= count / 2) {
    for (std::size_t j = 0; j < kGroup; ++j) {
      panels[j] += (starts[panels[j] + count / 2] < values[j]) * (count / 2);
    }
  }
  return panels;
}

struct Rise {
  Group<double> mass{}, slope{};
};

Rise rise_at(const double* rising, const Group<std::size_t>& panels, const Group<double>& t) {
  Rise rise;
  for (std::size_t k = Panels::kTerms; k-- > 0;) {
    for (std::size_t j = 0; j < kGroup; ++j) {
      rise.slope[j] = rise.slope[j] * t[j] + rise.mass[j];
      rise.mass[j] = rise.mass[j] * t[j] + rising[panels[j] * Panels::kTerms + k];
    }
  }
  return rise;
}

double clip(double value, double low, double high) { return std::min(high, std::max(low, value)); }

}  // namespace

void Panels::tails(std::span<const double> points, bool upper, double* masses) const {
  by_groups(points, masses, [&](const Group<double>& x) {
    const Group<std::size_t> panels = panels_of(x, edges.data(), edges.size() - 1);
    Group<double> t, tails;
    for (std::size_t j = 0; j < kGroup; ++j) {
      const double low = edges[panels[j]], high = edges[panels[j] + 1];
      t[j] = clip(2 * ((x[j] - low) / (high - low)) - 1, -1, 1);
    }
    const Group<double> inside = rise_at(rising, panels, t).mass;
    for (std::size_t j = 0; j < kGroup; ++j) {
      const std::size_t i = panels[j];
      const double mass = t[j] == -1 ? 0 : t[j] == 1 ? 2 : inside[j];
      tails[j] = upper ? clip(above[i] - mass, above[i + 1], above[i])
                       : clip(below[i] + mass, below[i], below[i + 1]);
    }
    return tails;
  });
}

void Panels::quantiles(std::span<const double> masses, double* points) const {
  by_groups(masses, points, [&](const Group<double>& q) {
    const Group<std::size_t> panels = panels_of(q, below, edges.size() - 1);
    Group<double> wanted, t, low, high;
    for (std::size_t j = 0; j < kGroup; ++j) {
      wanted[j] = q[j] - below[panels[j]];
      t[j] = clip(2 * wanted[j] / (below[panels[j] + 1] - below[panels[j]]) - 1, -1, 1);
    }
    low.fill(-1);
    high.fill(1);
    // Newton's method in a bracket, which every other late step halves. A root stays once found.
    Group<bool> solved{};
    for (int round = 0; round < 100 && std::count(solved.begin(), solved.end(), false); ++round) {
      const Rise rise = rise_at(rising, panels, t);
      for (std::size_t j = 0; j < kGroup; ++j) {
        const double excess = rise.mass[j] - wanted[j], newton = t[j] - excess / rise.slope[j];
        (excess < 0 ? low : high)[j] = t[j];
        const bool trusted = low[j] <= newton && newton <= high[j] && (round < 6 || round % 2);
        const double next = solved[j] ? t[j] : trusted ? newton : (low[j] + high[j]) / 2;
        solved[j] = std::abs(next - t[j]) <= (trusted ? 1e-7 : 1e-13);
        t[j] = next;
      }
    }
    for (std::size_t j = 0; j < kGroup; ++j) {
      const double start = edges[panels[j]], end = edges[panels[j] + 1];
      t[j] = std::min(start + (t[j] + 1) / 2 * (end - start), end);
    }
    return t;
  });
}

}  // namespace evidens::kde
