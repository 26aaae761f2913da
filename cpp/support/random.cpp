#include "support/random.hpp"

#include <algorithm>

#include "support/threads.hpp"

namespace evidens {

void fill_normals(std::uint64_t key, double* to, std::size_t count) {
  constexpr std::size_t kPiece = 4096;
  const auto fill = EVIDENS_DISPATCH(normal_pairs);
  parallel_ranges((count + kPiece - 1) / kPiece, threads_for(2.0 * count),
                  [&](std::size_t begin, std::size_t end, int) {
                    double piece[kPiece];
                    for (std::size_t at = begin * kPiece; at < end * kPiece; at += kPiece) {
                      const std::size_t size = std::min(kPiece, count - at);
                      fill(key, at / 2, (size + 1) / 2, piece);
                      std::copy_n(piece, size, to + at);
                      checkpoint();
                    }
                  });
}

}  // namespace evidens
