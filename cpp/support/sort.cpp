#include "support/sort.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/scan.hpp"
#include "support/threads.hpp"

namespace evidens {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Runs up to these lengths are sorted by insertion, and by one thread in its cache.
constexpr std::size_t kShortRun = 24, kCachedRun = 1 << 17;
/// Longer inputs are first dealt into buckets.
constexpr std::size_t kLeastDealt = 1 << 15;
constexpr std::size_t kBlock = 512;

/// An integer that grows with the value.
std::uint64_t key_of(double value) {
  const auto bits = std::bit_cast<std::int64_t>(value + 0.0);  // -0 becomes 0
  return static_cast<std::uint64_t>(bits ^
                                    ((bits >> 63) | std::numeric_limits<std::int64_t>::min()));
}

/// The leading `bits` bits in which keys from `low` to `high` differ; others give the last digit.
struct KeyDigit {
  KeyDigit(double low, double high, int bits)
      : first(key_of(low)),
        shift(std::max(static_cast<int>(std::bit_width(key_of(high) - first)) - bits, 0)),
        last((std::size_t{1} << bits) - 1) {}

  std::size_t operator()(double value) const {
    return std::min<std::uint64_t>((key_of(value) - first) >> shift, last);
  }

  std::uint64_t first;
  int shift;
  std::size_t last;
};

/// Values and what travels with them; a `Load` of void is nothing.
template <class Load>
struct Run {
  static constexpr bool kLoaded = !std::is_void_v<Load>;

  double* values;
  Load* loads;
  std::size_t size;

  Run part(std::size_t begin, std::size_t end) const {
    if constexpr (kLoaded) return {values + begin, loads + begin, end - begin};
    return {values + begin, nullptr, end - begin};
  }
};

/// A copy of a run, whose memory serves again.
template <class Load>
struct Copy {
  void of(const Run<Load>& run) {
    values.assign(run.values, run.values + run.size);
    if constexpr (Run<Load>::kLoaded) loads.assign(run.loads, run.loads + run.size);
  }

  std::vector<double> values;
  std::vector<std::conditional_t<Run<Load>::kLoaded, Load, char>> loads;
};

template <class Load>
void insertion_sort(const Run<Load> run) {
  for (std::size_t i = 1; i < run.size; ++i) {
    const double value = run.values[i];
    if (!(value < run.values[i - 1])) continue;
    for (std::size_t j = i; j > 0 && value < run.values[j - 1]; --j) {
      run.values[j] = std::exchange(run.values[j - 1], value);
      if constexpr (Run<Load>::kLoaded) std::swap(run.loads[j], run.loads[j - 1]);
    }
  }
}

/// Sorts short runs by counting, with about two digits for each value.
template <class Load>
class CachedSorter {
 public:
  void sort(const Run<Load> run) {
    roughly(run, true);
    insertion_sort(run);
  }

 private:
  /// Leaves each value within `kShortRun` of its place. Even digits suit most data, and those of
  /// the key bound the depth for any, so the two take turns.
  void roughly(const Run<Load> run, bool evenly) {
    if (run.size <= kShortRun) return;
    Extent extent;
    EVIDENS_DISPATCH(scan_rows)(Column::of(run.values, run.size), 1, 0, run.size, &extent);
    const double low = extent.low, high = extent.high;
    if (low == high) return;
    const double scale = 2.0 * static_cast<double>(run.size) / (high - low);
    const auto even = [=](double value) { return static_cast<int>((value - low) * scale); };
    const KeyDigit keyed(low, high, std::bit_width(run.size));
    const auto crowds = evenly && scale > 0 && scale < kInfinity
                            ? by_digit(run, 2 * run.size + 1, even)
                            : by_digit(run, keyed.last + 1, keyed);
    for (const Run<Load>& crowd : crowds) roughly(crowd, !evenly);
  }

  /// Orders the run by digit, and returns the long parts that share one.
  template <class Digit>
  std::vector<Run<Load>> by_digit(const Run<Load> run, std::size_t count, const Digit digit) {
    copy_.of(run);
    places_.assign(count, 0);
    digits_.resize(run.size);
    std::uint32_t *const places = places_.data(), *const digits = digits_.data();
    for (std::size_t i = 0; i < run.size; ++i) digits[i] = digit(run.values[i]);
    for (std::size_t i = 0; i < run.size; ++i) ++places[digits[i]];
    std::vector<Run<Load>> crowds;
    for (std::uint32_t d = 0, begin = 0; d < count; ++d) {
      const std::uint32_t held = std::exchange(places[d], begin);
      if (held > kShortRun) [[unlikely]]
        crowds.push_back(run.part(begin, begin + held));
      begin += held;
    }
    for (std::size_t i = 0; i < run.size; ++i) {
      const std::uint32_t place = places[digits[i]]++;
      run.values[place] = copy_.values[i];
      if constexpr (Run<Load>::kLoaded) run.loads[place] = copy_.loads[i];
    }
    return crowds;
  }

  Copy<Load> copy_;
  std::vector<std::uint32_t> places_, digits_;
};

/// Calls visit(row, value, companion) for rows [begin, end).
template <class Visit>
void each_row(const Column& values, const Column& companions, std::size_t begin, std::size_t end,
              const Visit visit) {
  double value_buffer[kBlock], companion_buffer[kBlock];
  for (std::size_t blocks = 1; begin < end; begin += kBlock, ++blocks) {
    if (blocks % 256 == 0) checkpoint();
    const std::size_t count = std::min(kBlock, end - begin);
    const double* block = values.read(begin, count, value_buffer);
    const double* beside = companions ? companions.read(begin, count, companion_buffer) : block;
    for (std::size_t i = 0; i < count; ++i) visit(begin + i, block[i], beside[i]);
  }
}

/// Puts a row in `to`. `load_of(row, companion)` is what travels with its value.
template <class Load, class LoadOf>
void put(const Run<Load>& to, std::size_t place, std::size_t row, double value, double companion,
         const LoadOf& load_of) {
  // The processor's own prefetching cannot follow hundreds of buckets.
  const std::size_t ahead = std::min(place + 8, to.size);
  __builtin_prefetch(to.values + ahead, 1);
  to.values[place] = std::min(kInfinity, value);
  if constexpr (Run<Load>::kLoaded) {
    __builtin_prefetch(to.loads + ahead, 1);
    to.loads[place] = load_of(row, companion);
  }
}

/// Deals the rows into buckets of neighbouring keys, few enough for the cache, and returns those.
/// The digits are kept between the passes, so that an edit meanwhile cannot overfill a bucket.
template <class Load, class LoadOf>
std::vector<Run<Load>> deal(const Column& values, const Column& companions, const Extent& extent,
                            const LoadOf load_of, const Run<Load> to, int threads) {
  const KeyDigit digit(extent.low, extent.high, std::min<int>(std::bit_width(to.size) - 4, 16));
  const std::unique_ptr<std::uint16_t[]> digits(new std::uint16_t[to.size]);
  std::vector<std::vector<std::size_t>> counts(threads);
  parallel_ranges(to.size, threads, [&](std::size_t begin, std::size_t end, int part) {
    counts[part].resize(digit.last + 1);
    each_row(values, {}, begin, end,
             [digit, count = counts[part].data(), kept = digits.get()](
                 std::size_t row, double value, double) { ++count[kept[row] = digit(value)]; });
  });
  const std::size_t wanted = std::max<std::size_t>(8192, to.size / 512);
  std::vector<std::uint16_t> bucket_of(digit.last + 1);
  std::vector<Run<Load>> buckets{to.part(0, 0)};
  // First what each thread has for each bucket, then where it puts the next of that.
  std::vector<std::vector<std::size_t>> places(threads, {0});
  for (std::size_t d = 0, begin = 0; d <= digit.last; ++d) {
    std::size_t held = 0;
    for (const auto& count : counts) held += count[d];
    if (held > 0 && buckets.back().size + held > wanted) {
      buckets.push_back(to.part(begin, begin));
      for (auto& place : places) place.push_back(0);
    }
    for (int part = 0; part < threads; ++part) places[part].back() += counts[part][d];
    bucket_of[d] = buckets.size() - 1;
    buckets.back().size += held;
    begin += held;
  }
  for (std::size_t bucket = 0, begin = 0; bucket < buckets.size(); ++bucket) {
    for (auto& place : places) begin += std::exchange(place[bucket], begin);
  }
  parallel_ranges(to.size, threads, [&](std::size_t begin, std::size_t end, int part) {
    each_row(values, companions, begin, end,
             [=, place = places[part].data(), bucket = bucket_of.data(), kept = digits.get()](
                 std::size_t row, double value, double companion) {
               put(to, place[bucket[kept[row]]]++, row, value, companion, load_of);
             });
  });
  return buckets;
}

template <class Load>
void sort_buckets(const std::vector<Run<Load>>& buckets, int threads) {
  std::vector<CachedSorter<Load>> sorters(threads);
  parallel_for(buckets.size(), threads, [&](std::size_t task, int worker) {
    const Run<Load>& bucket = buckets[task];
    if (bucket.size <= kCachedRun) sorters[worker].sort(bucket);
  });
  Copy<Load> copy;
  for (const Run<Load>& bucket : buckets) {
    if (bucket.size <= kCachedRun) continue;
    const Extent extent = scan(Column::of(bucket.values, bucket.size), 1)[0];
    if (extent.low == extent.high) continue;
    copy.of(bucket);
    const auto load_of = [from = copy.loads.data()](std::size_t row, double) { return from[row]; };
    sort_buckets(
        deal(Column::of(copy.values.data(), bucket.size), {}, extent, load_of, bucket, threads),
        threads);
  }
}

/// Dealing would ask for all of a fresh array's pages in its first few rows, deaf to Ctrl-C.
template <class Load>
void fetch_pages(const Run<Load> to, int threads) {
  constexpr std::size_t kPage = 512, kChunk = 1 << 20;
  parallel_for(to.size / kChunk, threads, [&](std::size_t task, int) {
    for (std::size_t row = task * kChunk; row < (task + 1) * kChunk; row += kPage) {
      to.values[row] = 0;
      if constexpr (Run<Load>::kLoaded) to.loads[row] = 0;
    }
  });
}

template <class Load, class LoadOf>
void sort_into(const Column& values, const Column& companions, const LoadOf load_of,
               const Run<Load> to) {
  if (to.size < kLeastDealt) {
    each_row(values, companions, 0, to.size, [&](std::size_t row, double value, double companion) {
      put(to, row, row, value, companion, load_of);
    });
    return CachedSorter<Load>().sort(to);
  }
  Extent extent = scan(values, 1)[0];
  if (std::isnan(extent.sum)) extent = {-kInfinity, kInfinity};
  const int threads = threads_for(2.0 * static_cast<double>(to.size));
  fetch_pages(to, threads);
  sort_buckets(deal(values, companions, extent, load_of, to, threads), threads);
}

}  // namespace

void sort_pairs(const Column& values, const Column& companions, double* sorted, double* moved) {
  if (!companions) return sort_into(values, {}, nullptr, Run<void>{sorted, nullptr, values.size});
  const auto load_of = [](std::size_t, double companion) { return companion; };
  sort_into(values, companions, load_of, Run<double>{sorted, moved, values.size});
}

void sort_rows(const Column& values, double* sorted, std::int64_t* rows) {
  const auto load_of = [](std::size_t row, double) { return static_cast<std::int64_t>(row); };
  sort_into(values, {}, load_of, Run<std::int64_t>{sorted, rows, values.size});
}

void unsort(std::span<const double> results, const std::int64_t* rows, double* restored) {
  const std::size_t size = results.size();
  const int threads = threads_for(static_cast<double>(size));
  parallel_pieces(size, kCachedRun, threads, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      if (const auto row = static_cast<std::size_t>(rows[i]); row < size)
        restored[row] = results[i];
    }
  });
}

}  // namespace evidens
