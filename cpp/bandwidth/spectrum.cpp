#include <utility>

#include "bandwidth/spectrum.hpp"

namespace evidens::bandwidth {
namespace {

constexpr int kLevelLimit = 400;

CellView view(const Points& points) { return {points.x.data(), points.mass.data(), points.size()}; }

/// Fills `cells`, whose memory may serve again. It goes by chunks, so as to touch only the memory
/// that the occupied cells need.
void bin(const Points& points, double scale, Points& cells) {
  constexpr std::size_t kChunk = 1 << 15;
  const auto most_cells = [&](std::size_t begin, std::size_t count) {
    const double span = (points.x[begin + count - 1] - points.x[begin]) * scale + 4;
    return static_cast<std::size_t>(std::fmin(span, 2.0 * count));
  };
  cells.resize(0);
  cells.x.reserve(most_cells(0, points.size()));
  cells.mass.reserve(cells.x.capacity());
  for (std::size_t begin = 0; begin < points.size(); begin += kChunk) {
    if (begin > 0) checkpoint();
    const std::size_t count = std::min(kChunk, points.size() - begin);
    const std::size_t capacity = most_cells(begin, count);
    // The last two cells may be this chunk's too.
    const double first = std::floor(points.x[begin] * scale);
    std::size_t at = cells.size();
    for (int back = 0; back < 2 && at > 0 && cells.x[at - 1] >= first; ++back) --at;
    cells.resize(at + capacity);
    at += EVIDENS_DISPATCH(bin_linearly)({&points.x[begin], &points.mass[begin], count}, scale,
                                         &cells.x[at], &cells.mass[at], capacity);
    cells.resize(at);
  }
}

/// The sum for polynomial pieces. Sampling them at the lags would miscount the mass at their kinks,
/// so each lag gets the shape's mean under a triangle: the second difference of T, where T'' is the
/// shape and T is zero to its right.
double compact_lag_sum(const std::vector<double>& lags, double step, const kde::Shape& shape) {
  std::vector<double> tail(lags.size() + 1);
  double value = 0, slope = 0;
  for (std::size_t piece = shape.pieces(); piece-- > 0 && shape.breaks[piece + 1] > 0;) {
    const double left = shape.breaks[piece], right = shape.breaks[piece + 1];
    const double half = (right - left) / 2, middle = left + half;
    double terms[kde::kMaxTerms + 2] = {};
    for (std::size_t k = 0; k < shape.terms; ++k) {
      terms[k + 2] = shape.coefficients(piece, kde::Shape::middle)[k] / ((k + 1) * (k + 2));
    }
    const auto at = [&](double u) {
      double sum = 0, derivative = 0;
      for (std::size_t k = shape.terms + 2; k-- > 0;) {
        derivative = derivative * u + sum;
        sum = sum * u + terms[k];
      }
      return std::pair{sum, derivative};
    };
    terms[1] = slope - at(half).second;
    terms[0] = value - at(half).first;
    std::tie(value, slope) = at(-half);
    const auto lag_from = [&](double u) {
      return static_cast<int>(std::fmin(std::ceil(std::max(u, 0.0) / step), tail.size()));
    };
    const int begin = lag_from(left), end = lag_from(right);
    for (std::size_t k = shape.terms + 2; k-- > 0;) {
      for (int l = begin; l < end; ++l) tail[l] = tail[l] * (l * step - middle) + terms[k];
    }
  }
  // T(-u) = T(u) + u for an even shape of unit mass.
  double total = lags[0] * (2 * (tail[1] - tail[0]) + step);
  for (std::size_t l = 1; l < lags.size(); ++l) {
    total += lags[l] * (tail[l - 1] - 2 * tail[l] + tail[l + 1]);
  }
  return total / (step * step);
}

}  // namespace

void for_each_image(const Points& points, const Domain& domain, double reach,
                    const std::function<void(const Points&)>& visit) {
  Points image;
  for (const double side : {-1.0, 1.0}) {
    const double end = side < 0 ? domain.low : domain.high;
    if (std::isinf(end)) continue;
    double gap = 0;
    for (int copy = 1; gap < reach && copy <= 64; ++copy, gap += domain.span()) {
      // A copy starts with the points at this end if it is mirrored, else with those at the other.
      const bool mirrored = !domain.periodic() && copy % 2 == 1, from_low = (side < 0) == mirrored;
      image.resize(0);
      for (std::size_t k = 0; k < points.size(); ++k) {
        const std::size_t i = from_low ? k : points.size() - 1 - k;
        const double depth =
            gap + (from_low ? points.x[i] - domain.low : domain.high - points.x[i]);
        if (!(depth < reach)) break;
        image.push(end + side * depth, points.mass[i]);
      }
      if (side < 0) {
        std::ranges::reverse(image.x);
        std::ranges::reverse(image.mass);
      }
      if (image.size() > 0) visit(image);
    }
  }
}

Spectrum::Spectrum(const Points& points, std::span<const double> own, const Domain& domain,
                   double resolution, Precision precision)
    : points_(points),
      own_(sum_of(own)),
      domain_(domain),
      finest_level_(resolution > 0 ? std::ilogb(resolution) : -kLevelLimit),
      precision_(precision) {
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (own[i] > own_ / 64.5) heavy_.push(points.x[i], own[i]);
  }
}

int Spectrum::level_of(double h) const {
  return std::clamp(std::ilogb(h / precision_.cells * 1.0001), finest_level_, kLevelLimit);
}

const Points& Spectrum::cells_at(int level) {
  auto found = cells_.lower_bound(level);
  if (found != cells_.end() && found->first == level) return found->second;
  checkpoint();
  const bool first = found == cells_.begin();
  if (!first) --found;
  const Points& source = first ? points_ : found->second;
  bin(source, std::ldexp(1.0, first ? -level : found->first - level), passing_);
  // Far tails stay one point to a cell for many octaves. Keeping them all would multiply the
  // memory.
  if (domain_.open() && passing_.size() > std::max<std::size_t>(source.size() * 0.7, 4096)) {
    return passing_;
  }
  return cells_[level] = passing_;
}

void Spectrum::add_pairs(const Points& left, const Points& right, std::vector<double>& lags) {
  const auto from =
      std::ranges::lower_bound(left.x, right.x.front() - static_cast<double>(lags.size()));
  const auto to = std::upper_bound(from, left.x.end(), right.x.back());
  const CellView near{std::to_address(from), left.mass.data() + (from - left.x.begin()),
                      static_cast<std::size_t>(to - from)};
  scratch_.resize(2 * kStretch + lags.size());
  EVIDENS_DISPATCH(correlate)(near, view(right), lags.data(), lags.size(), scratch_.data());
}

const std::vector<double>& Spectrum::lags_at(int level) {
  std::vector<double>& lags = lags_[level];
  if (!lags.empty()) return lags;
  const auto needed = static_cast<std::size_t>(2 * precision_.cells * precision_.reach) + 3;
  const std::size_t count = (needed + kLagMultiple - 1) / kLagMultiple * kLagMultiple;
  // Cells an eighth as wide stand for the points in the images.
  const int source_level = std::max(level - 3, finest_level_);
  const bool from_cells =
      !domain_.open() && !cells_.empty() && cells_.begin()->first <= source_level;
  const Points& cells = cells_at(level);
  std::vector<double> raw(count);
  add_pairs(cells, cells, raw);
  const double width = from_cells ? std::ldexp(1.0, source_level) : 1;
  const double scale = width * std::ldexp(1.0, -level);
  Points image_cells;
  const auto add_image = [&](const Points& image) {
    // Half of each pair goes to each sign of its lag.
    bin(image, scale, image_cells);
    for (double& mass : image_cells.mass) mass /= 2;
    add_pairs(cells, image_cells, raw);
    add_pairs(image_cells, cells, raw);
  };
  for_each_image(from_cells ? cells_at(source_level) : points_,
                 {domain_.low / width, domain_.high / width, domain_.boundary},
                 static_cast<double>(count + 2) / scale, add_image);
  // A point t of the way across a cell moves t (1 - t) of its self-pair each way: 1/6 on average.
  double moved = own_ / 6;
  for (std::size_t i = 0; i < heavy_.size(); ++i) {
    const double position = std::ldexp(heavy_.x[i], -level), t = position - std::floor(position);
    moved += heavy_.mass[i] * (t * (1 - t) - 1.0 / 6);
  }
  raw[0] -= own_ - 2 * moved;
  raw[1] -= moved;
  const double blur = precision_.compact ? 1.0 / 4 : 1.0 / 6;
  lags.resize(count);
  lags[0] = raw[0] - 2 * blur * (raw[1] - raw[0]);
  for (std::size_t l = 1; l + 1 < count; ++l) {
    lags[l] = 2 * (raw[l] - blur * (raw[l - 1] - 2 * raw[l] + raw[l + 1]));
  }
  return lags;
}

double Spectrum::sum(const kde::Shape& shape, double h) {
  const int level = level_of(h);
  const std::vector<double>& lags = lags_at(level);
  const double step = std::fmin(std::ldexp(1 / (h * shape.scale), level), 1e3);
  if (!shape.gaussian()) return compact_lag_sum(lags, step, shape) / h;
  const auto lag_sum = EVIDENS_DISPATCH(gaussian_lag_sum);
  return lag_sum(lags.data(), lags.size(), step, shape.table.data(), shape.terms) / h;
}

double Spectrum::sum_from(double end, double h, double reach,
                          const std::function<double(double)>& term) {
  const int level = std::clamp(std::ilogb(h / 3 * 1.0001), finest_level_, kLevelLimit);
  const Points& cells = cells_at(level);
  const double width = std::ldexp(1.0, level), inwards = end == domain_.low ? 1 : -1;
  const auto at = [&](double index) { return term(inwards * (index * width - end)); };
  double total = 0, next = kInfinity, here = 0, above = 0;
  for (auto cell = std::ranges::lower_bound(cells.x, (end - reach) / width);
       cell != cells.x.end() && *cell <= (end + reach) / width; ++cell) {
    if (*cell != next) {
      here = at(*cell - 1);
      above = at(*cell);
    }
    next = *cell + 1;
    const double below = std::exchange(here, above);
    above = at(next);
    total += cells.mass[cell - cells.x.begin()] * (here - (below - 2 * here + above) / 12);
  }
  return total;
}

double Spectrum::nearby(double h) {
  const int level = level_of(h);
  const std::span lags(lags_at(level));
  const double count = std::fmin(std::ldexp(2 * h, -level) + 3, lags.size());
  return sum_of(lags.first(static_cast<std::size_t>(count)));
}

}  // namespace evidens::bandwidth
