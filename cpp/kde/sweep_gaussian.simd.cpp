// The fast Gauss transform (Greengard and Strain, 1991) on a sparse lattice of boxes. The sources
// in a box become 16 power sums, the boxes within reach of a point's box become one Taylor
// polynomial, and each point costs one evaluation of that.

#include "kde/shape_batch.hpp"
#include "kde/sources.hpp"
#include "support/interrupt.hpp"

namespace evidens::kde {
namespace {

constexpr std::size_t kOrder = 16;
/// Boxes within reach on one side: (8.5 + 23 / 4) bandwidths at a quarter of a bandwidth each.
constexpr std::size_t kMaxNeighbours = 60;
constexpr std::size_t kRing = 128;
/// One box's series costs as much as this many vectors of terms.
constexpr std::size_t kVectorsPerBox = 2;
/// Points evaluated between two looks at Ctrl-C.
constexpr std::size_t kMostAtOnce = 1 << 20;
static_assert(kRing >= 2 * kMaxNeighbours + kLanes);

struct Box {
  double centre;
  /// Power sums times (-1)^k / k!.
  Powers<kOrder> series;
};

/// A width with few significant bits, so that the boxes' centres are exact; with only one where the
/// values are too large for more. Higher derivatives need narrower boxes for the same accuracy.
double box_width(const SweepTask& task) {
  const double unit = task.bandwidth * task.shape.scale * (task.shape.terms > 2 ? 0.5 : 1.0);
  const double power = std::ldexp(1.0, std::ilogb(unit)),
               wider = EvenCells::usable_width(0.85 * unit);
  const bool is_exact =
      !task.points.empty() &&
      EvenCells::can_cover(task.points.front() - 40 * unit, task.points.back() + 40 * unit, wider);
  return is_exact && wider > power ? wider : power;
}

class GaussianSweep {
 public:
  explicit GaussianSweep(const SweepTask& task)
      : task_(task),
        per_unit_(1 / (task.bandwidth * task.shape.scale)),
        width_(box_width(task)),
        per_width_(1 / width_),
        neighbours_(std::min<double>(std::ceil(task.shape.gaussian_reach() / (width_ * per_unit_)),
                                     kMaxNeighbours)) {
    // Cramér's inequality bounds the terms left out of both series by exp(-v^2 / 4) times this.
    const double step = width_ * per_unit_;
    const double truncation = std::pow(step / 2, kOrder) / 4e6 + 1e-14;
    const auto middle = static_cast<std::size_t>(neighbours_);
    for (std::size_t i = 0; i <= 2 * middle; i += kLanes) {
      double offsets[kLanes];
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        offsets[lane] = static_cast<double>(i + lane);
      const Batch v = (load(offsets) - neighbours_) * step;
      Batch derivatives[2 * kOrder - 1];
      derivatives_at(v, derivatives);
      for (std::size_t k = 0; k < 2 * kOrder - 1; ++k) {
        store(offsets, derivatives[k]);
        for (std::size_t lane = 0; lane < kLanes; ++lane) derivatives_[i + lane][k] = offsets[lane];
      }
      const Batch nearest = xsimd::max(xsimd::abs(v) - step, Batch(0.0));
      store(error_per_weight_ + i, truncation * xsimd::exp(-0.25 * nearest * nearest));
    }
  }

  void run() {
    const std::span<const double> points = task_.points;
    for (std::size_t begin = 0, boxes = 0; begin < points.size(); ++boxes) {
      const double centre = centre_of(points[begin]);
      const std::size_t end = std::min(box_end(points, begin, centre), begin + kMostAtOnce);
      if (boxes % 1024 == 1023 || end - begin > 1024) checkpoint();
      if (!sum_directly(begin, end)) {
        gather_boxes(centre);
        evaluate(centre, begin, end);
      }
      begin = end;
    }
  }

 private:
  void derivatives_at(Batch v, Batch* derivatives) const {
    const Shape& shape = task_.shape;
    const Batch density = kNormalPeak * xsimd::exp(-0.5 * v * v);
    if (shape.step == 0) return shape.gaussian_derivatives(v, density, 2 * kOrder - 1, derivatives);
    // The first derivative is a shape with no step: (He_r phi)' = -He_(r+1) phi.
    double slope[kMaxTerms + 1] = {shape.step};
    for (std::size_t r = 0; r < shape.terms; ++r) slope[r + 1] = -shape.table[r];
    Shape{{}, slope, shape.terms + 1}.gaussian_derivatives(v, density, 2 * kOrder - 2,
                                                           derivatives + 1);
    derivatives[0] = gaussian_values(shape, v);
  }

  double centre_of(double value) const {
    const double position = value * per_width_;
    if (!(std::abs(position) < 0x1p52)) return value;
    // The test is `box_end`'s own, or each of many ties on an edge would open a box.
    const double centre = std::nearbyint(position) * width_;
    return value - centre < width_ / 2 ? centre : centre + width_;
  }

  std::size_t box_end(std::span<const double> positions, std::size_t begin, double centre) const {
    return advance_while(positions, begin + 1,
                         [&](auto position) { return position - centre < width_ / 2; });
  }

  /// Adds up the terms of points [begin, end), unless the series would be quicker.
  bool sum_directly(std::size_t begin, std::size_t end) {
    const Sources& sources = task_.sources;
    if (task_.shape.step != 0 || end - begin > kVectorsPerBox * 4) return false;
    const double reach = task_.shape.gaussian_reach() / per_unit_;
    const double low = task_.points[begin], high = task_.points[end - 1];
    near_ = advance_while(sources.positions, near_, [&](auto at) { return low - at > reach; });
    far_ = advance_while(sources.positions, std::max(near_, far_),
                         [&](auto at) { return at - high <= reach; });
    const std::size_t rows = far_ - near_, boxes = std::min<std::size_t>(rows, 2 * neighbours_);
    if ((end - begin) * ((rows + kLanes - 1) / kLanes) > kVectorsPerBox * (boxes + 1)) return false;
    const auto terms = [&](Batch v) { return gaussian_values(task_.shape, v * per_unit_); };
    for (; begin < end; ++begin) {
      task_.sums[begin] = sum_terms(sources.positions.data(), sources.weights, near_, far_,
                                    task_.points[begin], terms);
      if (task_.errors) task_.errors[begin] = 1e-14 * std::abs(task_.sums[begin]);
    }
    return true;
  }

  /// Makes the ring hold the occupied boxes within reach of `centre`.
  void gather_boxes(double centre) {
    const std::span<const double> positions = task_.sources.positions;
    const double reach = (neighbours_ + 0.5) * width_;
    while (first_ < last_ && !(centre - ring_[first_ % kRing].centre < reach)) {
      passed_ += ring_[first_++ % kRing].series[0];
    }
    const std::size_t near =
        advance_while(positions, next_, [&](auto position) { return centre - position > reach; });
    if (task_.shape.step != 0) {
      Powers<4> skipped{};
      add_sources(task_.sources, next_, near, Frame{0, 0, 0}, skipped);
      passed_ += skipped[0];
    }
    next_ = near;
    while (next_ < positions.size() && positions[next_] - centre < reach &&
           last_ - first_ < kRing) {
      Box& box = ring_[last_ % kRing];
      box = {centre_of(positions[next_]), {}};
      const std::size_t end = box_end(positions, next_, box.centre);
      add_sources(task_.sources, next_, end, Frame{box.centre, per_unit_, 0}, box.series);
      next_ = end;
      for (std::size_t k = 0; k < kOrder; ++k) box.series[k] *= kTaylorFactors<kOrder>[k];
      if (box.series[0] != 0 || box.series[1] != 0 || box.series[2] != 0) ++last_;
    }
  }

  void evaluate(double centre, std::size_t begin, std::size_t end) const {
    const double level = task_.shape.step * static_cast<double>(passed_);
    if (task_.errors && first_ == last_) std::fill(task_.errors + begin, task_.errors + end, 0.0);
    if (first_ == last_) return std::fill(task_.sums + begin, task_.sums + end, level);
    // Even and odd terms go to separate sums, to keep the multipliers busy.
    constexpr std::size_t kParts = kOrder / kLanes;
    std::array<Batch, kParts> even, odd;
    even.fill(Batch(0.0));
    odd.fill(Batch(0.0));
    double error = 0;
    for (std::size_t i = first_; i < last_; ++i) {
      const Box& box = ring_[i % kRing];
      const double offset = (centre - box.centre) * per_width_;
      if (!(std::abs(offset) < neighbours_ + 0.5)) continue;
      const auto row = static_cast<std::size_t>(offset + (neighbours_ + 0.5));
      error += box.series[0] * error_per_weight_[row];
      // The matrix is Hankel, so each vector of derivatives serves several of its entries.
#pragma GCC unroll 8
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        auto& sums = lane % 2 ? odd : even;
#pragma GCC unroll 16
        for (std::size_t diagonal = 0; diagonal + 1 < 2 * kParts; ++diagonal) {
          const Batch derivatives = load(derivatives_[row] + lane + diagonal * kLanes);
#pragma GCC unroll 8
          for (std::size_t part = 0; part < kParts; ++part) {
            if (part > diagonal || diagonal - part >= kParts) continue;
            const Batch term(box.series[lane + (diagonal - part) * kLanes]);
            sums[part] = xsimd::fma(term, derivatives, sums[part]);
          }
        }
      }
    }
    Powers<kOrder> taylor;
    for (std::size_t part = 0; part < even.size(); ++part) {
      const Batch factors = load(kTaylorFactors<kOrder>.data() + part * kLanes);
      store(taylor.data() + part * kLanes, (even[part] + odd[part]) * xsimd::abs(factors));
    }
    taylor[0] += level;
    const auto polynomial = [&](auto point) {
      const auto s = (point - centre) * per_unit_, square = s * s;
      auto sum = s * taylor[kOrder - 1] + taylor[kOrder - 2];
      for (std::size_t k = kOrder - 2; k > 0; k -= 2)
        sum = sum * square + (s * taylor[k - 1] + taylor[k - 2]);
      return sum;
    };
    if (task_.errors) std::fill(task_.errors + begin, task_.errors + end, error);
    for (; begin + kLanes <= end; begin += kLanes) {
      store(task_.sums + begin, polynomial(load(&task_.points[begin])));
    }
    for (; begin < end; ++begin) task_.sums[begin] = polynomial(task_.points[begin]);
  }

  const SweepTask& task_;
  const double per_unit_, width_, per_width_, neighbours_;
  /// The shape's derivatives at each offset between box centres.
  alignas(64) double derivatives_[kRing][2 * kOrder];
  double error_per_weight_[kRing];
  Box ring_[kRing];
  std::size_t first_ = 0, last_ = 0;
  /// The sources within reach, when that was last asked.
  std::size_t near_ = 0, far_ = 0;
  /// The first source that is in no box yet.
  std::size_t next_ = 0;
  /// The weight that is out of reach on the left, where the shape has its step's value.
  long double passed_ = 0;
};

}  // namespace

template <>
void sweep_gaussian<kIsa>(const SweepTask& task) {
  GaussianSweep(task).run();
}

}  // namespace evidens::kde
