#include "networks/families.hpp"

namespace evidens::networks {
namespace {

constexpr std::size_t kCacheBytes = 128 << 20;

}  // namespace

double total_score(const Families& graph) {
  double sum = 0;
  for (const FamilyPointer& family : graph) sum += family->score;
  return sum;
}

FamilyPointer FamilyCache::get(std::size_t node, const Parents& parents) {
  const std::uint64_t key = hash_family(node, parents);
  const auto found = known_.find(key);
  if (found != known_.end() && found->second->parents == parents) return found->second;
  if (known_.size() * (12 * nodes_ + 256) > kCacheBytes) known_.clear();
  return known_[key] = build(node, parents);
}

FamilyPointer FamilyCache::toggled(std::size_t node, const Family& family, std::size_t parent) {
  changed_ = family.parents;
  toggle(changed_, parent);
  return get(node, changed_);
}

FamilyPointer FamilyCache::build(std::size_t node, const Parents& parents) {
  checkpoint();
  Family family{parents, 0, std::vector<double>(nodes_), {}, 0};
  std::vector<double>& gain = family.gain;
  scorer_.additions(node, parents, gain.data());  // first, since its counts serve the rest
  family.score = scorer_.family(node, parents);
  family.best_addition = *std::ranges::max_element(gain) - family.score;
  Parents fewer = parents;
  for (const std::size_t parent : parents) {
    toggle(fewer, parent);
    gain[parent] = scorer_.family(node, fewer);
    toggle(fewer, parent);
  }
  for (std::size_t other = 0; other < nodes_; ++other) {
    gain[other] -= family.score;
    if (gain[other] > kTie) family.improving.push_back(other);
  }
  std::ranges::sort(family.improving, [&](std::size_t a, std::size_t b) {
    return gain[a] != gain[b] ? gain[a] > gain[b] : a < b;
  });
  return std::make_shared<const Family>(std::move(family));
}

}  // namespace evidens::networks
