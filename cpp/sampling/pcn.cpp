#include "sampling/pcn.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "sampling/sweep.hpp"
#include "support/random.hpp"
#include "support/threads.hpp"

namespace evidens::sampling {
namespace {

/// Normals are drawn for several steps at once, about this many for each chain.
constexpr std::size_t kNoiseBlock = 256;
constexpr double kNanosecondsPerCheckpoint = 1e5;

double step_cost(const Model& model, const Mixture& mixture) {
  double cost = 15 + model.prior->inputs + model.cost();
  for (const auto& shape : mixture.shapes) cost += 50 + shape.forward->cost;
  return cost;
}

/// Whether textbook steps can go through `walk_small`.
bool is_small(const Model& model) {
  const Sum* sum = model.likelihood->sum();
  return model.folded && model.design->inputs <= kLine && model.design->outputs <= 3 * kLine &&
         model.design->panels() && sum && sum->term == Term::square;
}

/// Chains that one thread moves in lockstep, so that they share each pass over a matrix.
///
/// Each has a current and a proposed record, which trade places on acceptance. A record holds the
/// point in every frame, its parameters, the components' shares, and two terms of the ratio.
class Group {
 public:
  Group(const Model& model, const Mixture& mixture, const Move& move, const Walkers& walkers,
        std::size_t capacity)
      : model_(model),
        mixture_(mixture),
        move_(move),
        walkers_(walkers),
        dim_(model.prior->inputs),
        parameters_at_(mixture.frames() * padded(dim_)),
        shares_at_(parameters_at_ + padded(model.prior->outputs)),
        ratio_at_(shares_at_ + mixture.components.size()),
        likelihood_at_(ratio_at_ + 1),
        spare_at_((dim_ + 1) / 2 * 2),
        pairs_per_step_(spare_at_ / 2 + std::max<std::size_t>(1, mixture.blocks.size())),
        steps_per_block_(std::max<std::size_t>(1, kNoiseBlock / 2 / pairs_per_step_)),
        textbook_(mixture.shapes.empty() && mixture.components.size() == 1 &&
                  mixture.components[0].scale == 1),
        current_(capacity, likelihood_at_ + 1),
        proposed_(capacity, likelihood_at_ + 1),
        predictors_(capacity, model.predictors()),
        noise_(capacity, 2 * (steps_per_block_ * pairs_per_step_ + 2 * kLine)),
        blends_(capacity,
                Blend{nullptr, nullptr, nullptr, std::sqrt(1 - move.beta * move.beta), move.beta}),
        frame_of_(capacity),
        chosen_(capacity),
        accepted_(capacity),
        accepted_at_draw_(capacity),
        values_(capacity * mixture.frames()) {
    if (!mixture.blocks.empty()) sweep_.emplace(model, mixture, move, capacity);
    if (textbook_ && is_small(model)) {
      small_ = {*model.design->panels(), *model.likelihood->sum(), move, likelihood_at_,
                2 * pairs_per_step_};
    }
  }

  void run(std::size_t first, std::size_t count, std::size_t steps, const Trace& trace) {
    first_ = first;
    count_ = count;
    read_state(trace.draws && !trace.white);
    const auto steps_per_checkpoint =
        1 + static_cast<std::size_t>(kNanosecondsPerCheckpoint / step_cost(model_, mixture_));
    std::size_t in_block = steps_per_block_, draw = 0, next_check = 0;
    std::size_t next_draw = trace.draws ? trace.thin : steps;
    for (std::size_t done = 0; done < steps;) {
      const std::uint64_t step = walkers_.step + done;
      if (in_block == steps_per_block_) {
        draw_noise(step, std::min(steps_per_block_, steps - done));
        in_block = 0;
      }
      const Rows noise = noise_.first(count_).at(2 * pairs_per_step_ * in_block);
      const std::size_t taken = take_steps(
          step, noise, std::min(steps_per_block_ - in_block, std::min(next_draw, steps) - done));
      done += taken;
      in_block += taken;
      if (trace.draws && done == next_draw) {
        record(trace, draw++);
        next_draw += trace.thin;
      }
      if (done >= next_check) {
        checkpoint();
        next_check = done + steps_per_checkpoint;
      }
    }
    write_state();
  }

 private:
  double* stored_frame(std::size_t chain, std::size_t frame) const {
    return walkers_.frames + ((first_ + chain) * mixture_.frames() + frame) * dim_;
  }

  void read_state(bool needs_parameters) {
    for (std::size_t chain = 0; chain < count_; ++chain) {
      for (std::size_t frame = 0; frame < mixture_.frames(); ++frame) {
        std::copy_n(stored_frame(chain, frame), dim_, current_[chain] + frame * padded(dim_));
      }
      current_[chain][likelihood_at_] = walkers_.log_likelihood[first_ + chain];
      accepted_[chain] = 0;
      accepted_at_draw_[chain] = -1;
    }
    const Rows points = current_.first(count_);
    if (!textbook_) weigh(points);
    if (sweep_) evaluate(points);
    if (needs_parameters && !model_.folded) model_.prior->apply(points, points.at(parameters_at_));
  }

  void write_state() {
    for (std::size_t chain = 0; chain < count_; ++chain) {
      for (std::size_t frame = 0; frame < mixture_.frames(); ++frame) {
        std::copy_n(current_[chain] + frame * padded(dim_), dim_, stored_frame(chain, frame));
      }
      walkers_.log_likelihood[first_ + chain] = current_[chain][likelihood_at_];
      walkers_.accepted[first_ + chain] += accepted_[chain];
    }
  }

  /// Takes from one to `most` steps, and returns how many.
  std::size_t take_steps(std::uint64_t step, const Rows& noise, std::size_t most) {
    if (small_) {
      walk_small_(*small_, most, current_.first(count_), noise, accepted_.data());
      return most;
    }
    propose(step, noise);
    const Rows spare = noise.at(noise.offset + spare_at_);
    if (sweep_) {
      decide_by_blocks(spare);
    } else {
      decide(spare);
    }
    return 1;
  }

  void draw_noise(std::uint64_t step, std::size_t steps) {
    const auto fill = EVIDENS_DISPATCH(normal_pairs);
    for (std::size_t chain = 0; chain < count_; ++chain) {
      fill(walkers_.keys[first_ + chain], step * pairs_per_step_, steps * pairs_per_step_,
           noise_[chain]);
    }
  }

  void propose(std::uint64_t step, const Rows& noise) {
    for (std::size_t chain = 0; chain < count_; ++chain) {
      blends_[chain].from = current_[chain];
      blends_[chain].noise = noise[chain];
      blends_[chain].to = proposed_[chain];
    }
    if (!textbook_) choose_components(step);
    blend_(blends_.data(), count_, dim_);
  }

  void choose_components(std::uint64_t step) {
    for (std::size_t chain = 0; chain < count_; ++chain) {
      // Choices read the stream backwards from its start, and normals forwards.
      const std::uint64_t word = scramble(walkers_.keys[first_ + chain] - (step + 1) * kStreamStep);
      const bool jump = (word & 0xffff) * 0x1p-16 < move_.jump_rate;
      const auto& component = mixture_.pick(jump ? nullptr : current_[chain] + shares_at_,
                                            static_cast<double>(word >> 16) * 0x1p-48);
      const double beta = jump ? 1 : move_.beta;
      Blend& blend = blends_[chain];
      frame_of_[chain] = component.frame;
      blend.from += component.frame * padded(dim_);
      blend.to += component.frame * padded(dim_);
      blend.keep = std::sqrt(1 - beta * beta);
      blend.spread = beta * component.scale;
    }
  }

  /// The proposals that were made in `frame`, or those that were not.
  Rows proposals(std::size_t frame, bool made_there) {
    std::size_t count = 0;
    for (std::size_t chain = 0; chain < count_; ++chain) {
      if ((frame_of_[chain] == frame) == made_there) chosen_[count++] = proposed_[chain];
    }
    return {chosen_.data(), count};
  }

  void fill_other_frames() {
    for (std::size_t frame = 1; frame < mixture_.frames(); ++frame) {
      if (const Rows white = proposals(frame, true); white.count) {
        mixture_.shapes[frame - 1].forward->apply(white.at(frame * padded(dim_)), white);
      }
    }
    for (std::size_t frame = 1; frame < mixture_.frames(); ++frame) {
      if (const Rows white = proposals(frame, false); white.count) {
        mixture_.shapes[frame - 1].inverse->apply(white, white.at(frame * padded(dim_)));
      }
    }
  }

  void weigh(const Rows& points) {
    const auto sum = EVIDENS_DISPATCH(sum_terms);
    for (std::size_t frame = 0; frame < mixture_.frames(); ++frame) {
      sum({dim_}, points.at(frame * padded(dim_)), &values_[frame * count_]);
    }
    for (std::size_t chain = 0; chain < count_; ++chain) {
      points[chain][ratio_at_] =
          mixture_.log_prior_ratio(&values_[chain], count_, points[chain] + shares_at_);
    }
  }

  void evaluate(const Rows& points) {
    model_.evaluate(points, points.at(parameters_at_), predictors_.first(count_), values_.data());
  }

  void decide(const Rows& spare) {
    const Rows points = proposed_.first(count_);
    if (!textbook_) {
      fill_other_frames();
      weigh(points);
    }
    evaluate(points);
    for (std::size_t chain = 0; chain < count_; ++chain) {
      double* const pair[] = {current_[chain], proposed_[chain]};
      const double before = pair[0][likelihood_at_], after = values_[chain];
      pair[1][likelihood_at_] = after;
      const double gain = move_.temperature * (after - before) +
                          move_.correction * (pair[1][ratio_at_] - pair[0][ratio_at_]);
      const bool accept = (after > -INFINITY) & !(gain < log_uniform(spare[chain]));
      current_[chain] = pair[accept];
      proposed_[chain] = pair[!accept];
      accepted_[chain] += accept;
    }
  }

  void decide_by_blocks(const Rows& spare) {
    const Rows points = current_.first(count_), proposed = proposed_.first(count_).at(padded(dim_));
    sweep_->run(points, predictors_.first(count_), proposed, spare, accepted_.data());
    evaluate(points);  // afresh, so that the next step depends only on the stored state
    for (std::size_t chain = 0; chain < count_; ++chain) {
      points[chain][likelihood_at_] = values_[chain];
    }
  }

  /// A folded model needs parameters only for draws, and only in chains that have moved since.
  void update_parameters() {
    std::size_t count = 0;
    for (std::size_t chain = 0; chain < count_; ++chain) {
      chosen_[count] = current_[chain];
      count += std::exchange(accepted_at_draw_[chain], accepted_[chain]) != accepted_[chain];
    }
    const Rows moved{chosen_.data(), count};
    if (count > 0) model_.prior->apply(moved, moved.at(parameters_at_));
  }

  void record(const Trace& trace, std::size_t draw) {
    const Rows white = current_.first(count_);
    const Rows source = trace.white ? white : white.at(parameters_at_);
    if (!trace.white && model_.folded) update_parameters();
    const std::size_t all = trace.white ? dim_ : model_.prior->outputs;
    const std::size_t width = trace.keep.empty() ? all : trace.keep.size();
    for (std::size_t chain = 0; chain < count_; ++chain) {
      double* to = trace.draws + (first_ + chain) * trace.draws_stride + draw * width;
      if (trace.keep.empty()) std::copy_n(source[chain], width, to);
      for (const std::size_t coordinate : trace.keep) *to++ = source[chain][coordinate];
      trace.log_likelihood[(first_ + chain) * trace.log_likelihood_stride + draw] =
          white[chain][likelihood_at_];
    }
  }

  const Model& model_;
  const Mixture& mixture_;
  const Move move_;
  const Walkers walkers_;
  const std::size_t dim_, parameters_at_, shares_at_, ratio_at_, likelihood_at_;
  const std::size_t spare_at_, pairs_per_step_, steps_per_block_;
  const bool textbook_;
  decltype(&blend<Isa::baseline>) const blend_ = EVIDENS_DISPATCH(blend);
  decltype(&walk_small<Isa::baseline>) const walk_small_ = EVIDENS_DISPATCH(walk_small);
  std::size_t first_ = 0, count_ = 0;
  Records current_, proposed_, predictors_, noise_;
  Lines<Blend> blends_;
  Lines<std::size_t> frame_of_;
  Lines<double*> chosen_;
  Lines<std::int64_t> accepted_, accepted_at_draw_;
  Aligned values_;
  std::optional<Sweep> sweep_;
  std::optional<SmallWalk> small_;
};

}  // namespace

void advance(const Model& model, const Mixture& mixture, const Move& move, const Walkers& walkers,
             std::size_t steps, const Trace& trace) {
  const double each = step_cost(model, mixture) * std::max<std::size_t>(steps, 1);
  const int threads = model.threads(each * walkers.count);
  const std::size_t size = model.group(walkers.count, threads, each);
  std::vector<std::unique_ptr<Group>> groups(threads);
  parallel_for((walkers.count + size - 1) / size, threads, [&](std::size_t task, int worker) {
    auto& group = groups[worker];
    if (!group) group = std::make_unique<Group>(model, mixture, move, walkers, size);
    group->run(task * size, std::min(size, walkers.count - task * size), steps, trace);
  });
}

}  // namespace evidens::sampling
