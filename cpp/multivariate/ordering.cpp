#include "multivariate/ordering.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "support/random.hpp"
#include "support/threads.hpp"

namespace evidens::multivariate {
namespace {

struct Item {
  double key;
  std::size_t row;
};

/// Moves the items that pass `test` to the front. It has no branch to mispredict.
template <class Test>
Item* partition(Item* first, Item* last, Test test) {
  Item* front = first;
  for (Item* at = first; at != last; ++at) {
    const Item item = *at;
    *at = *front;
    *front = item;
    front += test(item.key);
  }
  return front;
}

/// Quickselect: afterwards no key before `middle` exceeds one after it.
void split_at(Item* first, Item* middle, Item* last, RandomStream& random) {
  while (first < middle && middle < last) {
    const std::size_t count = last - first;
    if (count > 100'000) checkpoint();
    const auto draw = [&] { return first[random.below(count)].key; };
    const double a = draw(), b = draw(), c = draw();
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    Item* cut = partition(first, last, [=](double key) { return key < pivot; });
    if (cut == first) {
      cut = partition(first, last, [=](double key) { return key <= pivot; });
      if (cut >= middle) return;
    }
    (cut <= middle ? first : last) = cut;
  }
}

struct Sorter {
  using Range = std::pair<std::size_t, std::size_t>;

  const double* rows;
  std::size_t dimensions;
  std::size_t run;
  Item* items;

  /// Judged from a few rows, since a wrong choice costs only a little speed.
  std::size_t widest_axis(Range range) const {
    const std::size_t stride = std::max<std::size_t>((range.second - range.first) / 16, 1);
    std::size_t best = 0;
    double widest = 0;
    for (std::size_t axis = 0; axis < dimensions; ++axis) {
      double low = rows[items[range.second - 1].row * dimensions + axis], high = low;
      for (std::size_t i = range.first; i < range.second; i += stride) {
        low = std::min(low, rows[items[i].row * dimensions + axis]);
        high = std::max(high, rows[items[i].row * dimensions + axis]);
      }
      if (high - low > widest) {
        widest = high - low;
        best = axis;
      }
    }
    return best;
  }

  std::size_t halve(Range range) const {
    const auto [begin, end] = range;
    const std::size_t middle = begin + (end - begin + run - 1) / run / 2 * run;
    if (middle == begin) return begin;
    const double* column = rows + widest_axis(range);
    for (std::size_t i = begin; i < end; ++i) items[i].key = column[items[i].row * dimensions];
    RandomStream random(begin, end);
    split_at(items + begin, items + middle, items + end, random);
    return middle;
  }

  void sort(Range range) const {
    if (range.second - range.first <= run) return;
    const std::size_t middle = halve(range);
    sort({range.first, middle});
    sort({middle, range.second});
  }
};

}  // namespace

std::vector<std::size_t> spatial_order(const double* rows, std::size_t size, std::size_t dimensions,
                                       std::size_t run) {
  const std::unique_ptr<Item[]> items(new Item[size]);
  for (std::size_t i = 0; i < size; ++i) items[i].row = i;
  const Sorter sorter{rows, dimensions, run, items.get()};
  const int threads = threads_for(30.0 * static_cast<double>(size));
  std::vector<Sorter::Range> parts{{0, size}};
  while (parts.size() < static_cast<std::size_t>(threads)) {
    std::vector<Sorter::Range> halves(2 * parts.size());
    parallel_for(parts.size(), threads, [&](std::size_t part, int) {
      const std::size_t middle = sorter.halve(parts[part]);
      halves[2 * part] = {parts[part].first, middle};
      halves[2 * part + 1] = {middle, parts[part].second};
    });
    parts = std::move(halves);
  }
  parallel_for(parts.size(), threads, [&](std::size_t part, int) { sorter.sort(parts[part]); });
  std::vector<std::size_t> order(size);
  for (std::size_t i = 0; i < size; ++i) order[i] = items[i].row;
  return order;
}

}  // namespace evidens::multivariate
