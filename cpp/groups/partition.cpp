#include "groups/partition.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "support/threads.hpp"

namespace evidens::groups {
namespace {

constexpr std::size_t kBlock = 1024;

/// A bijection (Fibonacci hashing). Consecutive integers, the usual labels, never collide.
std::uint64_t mixed(std::uint64_t word) { return (word ^ word >> 32) * 0x9e3779b97f4a7c15; }

inline std::uint64_t hash_of(const char* key, std::size_t width) {
  std::uint64_t hash = 0, word;
  for (; width >= 8; width -= 8, key += 8) {
    std::memcpy(&word, key, 8);
    hash = mixed(hash ^ word);
  }
  if (width == 0) return hash;
  for (word = 0; width > 0;) word = word << 8 | static_cast<unsigned char>(key[--width]);
  return mixed(hash ^ word);
}

/// The distinct keys so far, by open addressing. At most a quarter full, so that most look-ups take
/// one probe.
class KeyTable {
 public:
  KeyTable(const char* keys, std::size_t width) : keys_(keys), width_(width) {}

  /// Writes the code of each of some rows, or -1 if its key is new. Threads may do this at once.
  void look_up(std::size_t begin, std::size_t end, std::int32_t* codes) const {
    if (width_ == 8) return look_up_as(std::integral_constant<std::size_t, 8>{}, begin, end, codes);
    look_up_as(width_, begin, end, codes);
  }

  /// The code of a row, which is given one if its key is new.
  std::int32_t add(std::size_t row) {
    const std::uint64_t hash = hash_of(keys_ + row * width_, width_);
    Slot& slot = slots_[find(hash, row, width_)];
    if (slot.code >= 0) return slot.code;
    const auto code = static_cast<std::int32_t>(firsts.size());
    slot = {hash, code};
    firsts.push_back(static_cast<std::int64_t>(row));
    if (4 * firsts.size() > slots_.size()) grow();
    return code;
  }

  std::vector<std::int64_t> firsts;

 private:
  struct Slot {
    std::uint64_t hash = 0;
    std::int32_t code = -1;
  };

  template <class Width>
  void look_up_as(Width width, std::size_t begin, std::size_t end, std::int32_t* codes) const {
    // Hashing a block first lets the slots of a table that outgrows the cache load meanwhile.
    constexpr std::size_t kAhead = 64;
    std::uint64_t hashes[kAhead];
    for (; begin < end; begin += kAhead) {
      const std::size_t count = std::min(kAhead, end - begin);
      for (std::size_t i = 0; i < count; ++i) {
        hashes[i] = hash_of(keys_ + (begin + i) * width, width);
        __builtin_prefetch(&slots_[hashes[i] >> shift_]);
      }
      for (std::size_t i = 0; i < count; ++i) {
        codes[begin + i] = slots_[find(hashes[i], begin + i, width)].code;
      }
    }
  }

  /// The slot of a row's key, or else the empty one where it belongs.
  template <class Width>
  std::size_t find(std::uint64_t hash, std::size_t row, Width width) const {
    for (std::size_t at = hash >> shift_;; at = (at + 1) & (slots_.size() - 1)) {
      const Slot& slot = slots_[at];
      if (slot.code < 0) return at;
      // Keys of one word are equal if their hashes are.
      if (slot.hash == hash &&
          (width <= 8 ||
           !std::memcmp(keys_ + row * width, keys_ + firsts[slot.code] * width, width))) {
        return at;
      }
    }
  }

  void grow() {
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old) {
      if (slot.code < 0) continue;
      std::size_t at = slot.hash >> shift_;
      while (slots_[at].code >= 0) at = (at + 1) & (slots_.size() - 1);
      slots_[at] = slot;
    }
  }

  const char* keys_;
  std::size_t width_;
  std::vector<Slot> slots_{256};
  int shift_ = 64 - 8;
};

void scatter_rows(std::span<const std::int32_t> codes, std::size_t begin, std::size_t end,
                  std::span<std::size_t> offsets, const Column& values, std::span<double> out) {
  double buffer[kBlock];
  for (std::size_t at = begin; at < end; at += kBlock) {
    if ((at - begin) % (kBlock * kBlock) == 0) checkpoint();
    const std::size_t count = std::min(kBlock, end - at);
    const double* block = values.read(at, count, buffer);
    for (std::size_t i = 0; i < count; ++i) {
      const auto code = static_cast<std::size_t>(codes[at + i]);
      if (code >= offsets.size() || offsets[code] >= out.size()) {
        throw std::invalid_argument("the codes do not match the offsets");
      }
      const std::size_t to = offsets[code]++;
      out[to] = block[i];
      // With thousands of groups the hardware cannot follow every stream of writes.
      __builtin_prefetch(&out[std::min(to + 8, out.size() - 1)], 1);
    }
  }
}

}  // namespace

DistinctKeys encode(const char* keys, std::size_t width, std::size_t most,
                    std::span<std::int32_t> codes) {
  KeyTable table(keys, width);
  std::vector<std::int64_t> counts;
  // In each round the threads look up the keys already known, and then one adds the rest in order.
  for (std::size_t begin = 0, end; begin < codes.size(); begin = end) {
    end = std::min(begin + std::clamp<std::size_t>(begin, kBlock, 1 << 19), codes.size());
    parallel_ranges(end - begin, threads_for(2.0 * (end - begin)),
                    [&](std::size_t first, std::size_t last, int) {
                      table.look_up(begin + first, begin + last, codes.data());
                    });
    for (std::size_t row = begin; row < end; ++row) {
      if (codes[row] < 0) {
        codes[row] = table.add(row);
        if (table.firsts.size() > most) throw std::length_error("too many distinct keys");
        counts.resize(table.firsts.size());
      }
      ++counts[codes[row]];
    }
  }
  return {std::move(table.firsts), std::move(counts)};
}

void scatter(std::span<const std::int32_t> codes, std::vector<std::size_t> offsets,
             const Column& values, std::span<double> out) {
  const std::size_t size = codes.size(), count = offsets.size();
  const int parts = threads_for(4.0 * size - 100.0 * count);
  // Each part's rows of a code follow those of the parts before it.
  std::vector<std::vector<std::size_t>> starts(parts, std::vector<std::size_t>(count));
  starts[0] = std::move(offsets);
  parallel_ranges(size, parts, [&](std::size_t begin, std::size_t end, int part) {
    for (std::size_t row = begin; row < end && part + 1 < parts; ++row) {
      ++starts[part + 1].at(static_cast<std::size_t>(codes[row]));
    }
  });
  for (int part = 1; part < parts; ++part) {
    for (std::size_t code = 0; code < count; ++code) starts[part][code] += starts[part - 1][code];
  }
  parallel_ranges(size, parts, [&](std::size_t begin, std::size_t end, int part) {
    scatter_rows(codes, begin, end, starts[part], values, out);
  });
}

}  // namespace evidens::groups
