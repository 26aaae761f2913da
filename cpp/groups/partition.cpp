#include "groups/partition.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <stdexcept>

#include "support/interrupt.hpp"

namespace evidens::groups {
namespace {

constexpr std::size_t kBlock = 1024;

/// A bijection (Fibonacci hashing). Consecutive integers, the usual labels, never collide.
std::uint64_t mixed(std::uint64_t word) { return (word ^ word >> 32) * 0x9e3779b97f4a7c15; }

std::uint64_t hash_of(const char* key, std::size_t width) {
  std::uint64_t hash = 0, word;
  for (; width >= 8; width -= 8, key += 8) {
    std::memcpy(&word, key, 8);
    hash = mixed(hash ^ word);
  }
  if (width == 0) return hash;
  for (word = 0; width > 0;) word = word << 8 | static_cast<unsigned char>(key[--width]);
  return mixed(hash ^ word);
}

/// Open addressing, at most a quarter full so that most look-ups take one probe.
class KeyTable {
 public:
  struct Slot {
    std::uint64_t hash = 0;
    std::int32_t code = -1;
  };

  /// The slot with this hash whose code `matches`, or else the empty one where it belongs.
  template <class Matches>
  Slot& find(std::uint64_t hash, Matches matches) {
    std::size_t at = hash >> shift_;
    while (slots_[at].code >= 0 && !(slots_[at].hash == hash && matches(slots_[at].code))) {
      at = (at + 1) & (slots_.size() - 1);
    }
    return slots_[at];
  }

  void prefetch(std::uint64_t hash) const { __builtin_prefetch(&slots_[hash >> shift_]); }

  void make_room_for(std::size_t keys) {
    if (4 * keys <= slots_.size()) return;
    std::vector<Slot> old(2 * slots_.size());
    old.swap(slots_);
    --shift_;
    for (const Slot& slot : old) {
      if (slot.code >= 0) find(slot.hash, [](std::int32_t) { return false; }) = slot;
    }
  }

 private:
  std::vector<Slot> slots_{256};
  int shift_ = 64 - 8;
};

}  // namespace

DistinctKeys encode(const char* keys, std::size_t width, std::size_t most,
                    std::span<std::int32_t> codes) {
  DistinctKeys distinct;
  KeyTable table;
  constexpr std::size_t kHashed = 64;
  std::uint64_t hashes[kHashed] = {};
  for (std::size_t row = 0; row < codes.size(); ++row) {
    if (row % (kBlock * kBlock) == 0) checkpoint();
    const char* key = keys + row * width;
    if (row % kHashed == 0) {
      for (std::size_t i = 0; i < std::min(kHashed, codes.size() - row); ++i) {
        table.prefetch(hashes[i] = hash_of(key + i * width, width));
      }
    }
    const std::uint64_t hash = hashes[row % kHashed];
    // Keys of one word are equal if their hashes are.
    KeyTable::Slot& slot = table.find(hash, [&](std::int32_t code) {
      return width <= 8 || std::memcmp(key, keys + distinct.firsts[code] * width, width) == 0;
    });
    if (slot.code >= 0) {
      ++distinct.counts[codes[row] = slot.code];
      continue;
    }
    if (distinct.firsts.size() >= most) throw std::length_error("too many distinct keys");
    codes[row] = static_cast<std::int32_t>(distinct.firsts.size());
    slot = {hash, codes[row]};
    distinct.firsts.push_back(static_cast<std::int64_t>(row));
    distinct.counts.push_back(1);
    table.make_room_for(distinct.firsts.size());
  }
  return distinct;
}

void scatter(std::span<const std::int32_t> codes, std::vector<std::size_t> offsets,
             const Column& values, std::span<double> out) {
  double buffer[kBlock];
  for (std::size_t at = 0; at < codes.size(); at += kBlock) {
    if (at % (kBlock * kBlock) == 0) checkpoint();
    const std::size_t count = std::min(kBlock, codes.size() - at);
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

}  // namespace evidens::groups
