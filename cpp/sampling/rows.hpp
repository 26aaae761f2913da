#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace evidens::sampling {

/// Vectors are padded with zeros to whole cache lines, which every instruction set divides.
constexpr std::size_t kLine = 8;
constexpr std::size_t padded(std::size_t size) { return (size + kLine - 1) / kLine * kLine; }

/// One padded vector for each of several chains, at the same offset in each chain's record.
/// No result depends on which chains are taken together, so draws do not depend on thread counts.
struct Rows {
  double* const* records;
  std::size_t count;
  std::size_t offset = 0;

  [[gnu::always_inline]] double* operator[](std::size_t row) const { return records[row] + offset; }
  Rows at(std::size_t other_offset) const { return {records, count, other_offset}; }
};

/// Gives out whole cache lines, so that two threads' small vectors never share one.
template <class T>
struct LineAllocator {
  static_assert(sizeof(T) % sizeof(double) == 0);
  using value_type = T;
  static constexpr std::align_val_t kAlignment{kLine * sizeof(double)};

  T* allocate(std::size_t size) {
    return static_cast<T*>(::operator new(padded(size) * sizeof(T), kAlignment));
  }
  void deallocate(T* data, std::size_t) { ::operator delete(data, kAlignment); }
  bool operator==(const LineAllocator&) const = default;
};

template <class T>
using Lines = std::vector<T, LineAllocator<T>>;
using Aligned = Lines<double>;

/// Zeroed storage for `count` records of `width` numbers.
class Records {
 public:
  Records(std::size_t count, std::size_t width) : values_(count * padded(width)), starts_(count) {
    for (std::size_t row = 0; row < count; ++row)
      starts_[row] = values_.data() + row * padded(width);
  }
  Records(const Records&) = delete;

  Rows first(std::size_t count) const { return {starts_.data(), count}; }
  double*& operator[](std::size_t row) { return starts_[row]; }

 private:
  Aligned values_;
  Lines<double*> starts_;
};

}  // namespace evidens::sampling
