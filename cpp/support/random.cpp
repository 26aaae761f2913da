#include "support/random.hpp"

#include <cmath>

namespace evidens {

double RandomStream::exponential() { return -std::log(uniform()); }

void RandomStream::refill() {
  EVIDENS_DISPATCH(normal_pairs)(key_, position_, kPairs, normals_);
  position_ += kPairs;
  normals_left_ = 2 * kPairs;
}

}  // namespace evidens
