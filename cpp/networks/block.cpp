#include "networks/block.hpp"

namespace evidens::networks {
namespace {

constexpr Subset kUnknown = ~Subset{0};

/// In increasing order.
template <class Visit>
void for_each_subset(Subset set, Visit&& visit) {
  Subset subset = 0;
  do visit(subset);
  while ((subset = (subset - set) & set));
}

}  // namespace

void Block::prepare(const Graph& graph, const std::vector<Menu>& menus, const Parents& nodes) {
  members_.clear();
  current_.clear();
  above_.assign(graph.size(), kUnknown);
  if (rows_.size() < nodes.size()) rows_.resize(nodes.size());
  for (const std::size_t node : nodes) {
    const Menu::Entry* entry = menus[node].find(graph[node]);
    if (!entry) continue;
    above_[node] = only(members_.size());
    rows_[members_.size()].menu = &menus[node];
    members_.push_back(node);
    current_.push_back(entry);
  }
  for (std::size_t member = 0; member < members_.size(); ++member) {
    find_ties(graph, member);
    sum_entries(member);
  }
  totals_.resize(only(members_.size()));
  totals_[0] = kUnitWeight;
  for (Subset set = 1; set < totals_.size(); ++set) {
    Weight terms[kLargestBlock], total = kZeroWeight;
    std::size_t count = 0;
    for_each_member(set, [&](std::size_t last) {
      terms[count] = ending_in(set, last);
      total.exponent = std::max(total.exponent, terms[count++].exponent);
    });
    for (std::size_t i = 0; i < count; ++i) total.mantissa += on_scale(terms[i], total.exponent);
    totals_[set] = total;
  }
}

/// The members that are `node`, or reach it without passing through another member.
Subset Block::members_above(const Graph& graph, std::size_t node) {
  if (above_[node] != kUnknown) return above_[node];
  Subset above = 0;
  for (const std::size_t parent : graph[node]) above |= members_above(graph, parent);
  return above_[node] = above;
}

/// Parents that are no candidates stay, so every entry has their ties.
void Block::find_ties(const Graph& graph, std::size_t member) {
  Row& row = rows_[member];
  const Parents& candidates = row.menu->candidates;
  row.ties_by_half[0][0] = row.ties_by_half[1][0] = 0;
  for (const std::size_t parent : graph[members_[member]]) {
    if (!contains(candidates, parent)) row.ties_by_half[0][0] |= members_above(graph, parent);
  }
  for (std::size_t bit = 0; bit < candidates.size(); ++bit) {
    auto& ties = row.ties_by_half[bit / 8];
    const Subset above = members_above(graph, candidates[bit]), size = only(bit % 8);
    for (Subset set = 0; set < size; ++set) ties[size + set] = ties[set] | above;
  }
}

void Block::sum_entries(std::size_t member) {
  Row& row = rows_[member];
  row.relevant = 0;
  for (const Menu::Entry& entry : row.menu->entries) row.relevant |= row.ties(entry);
  row.relevant &= ~only(member);
  if (row.sums.size() <= row.relevant) row.sums.resize(row.relevant + 1);
  Weight* sums = row.sums.data();
  for_each_subset(row.relevant, [&](Subset set) { sums[set] = kZeroWeight; });
  for (const Menu::Entry& entry : row.menu->entries) {
    if (const Subset ties = row.ties(entry); !(ties & only(member))) sums[ties] += entry.weight;
  }
  for_each_member(row.relevant, [&](std::size_t bit) {
    for_each_subset(row.relevant ^ only(bit), [&](Subset set) {
      if (sums[set].mantissa > 0) sums[set | only(bit)] += sums[set];
    });
  });
}

Weight Block::ending_in(Subset set, std::size_t last) const {
  return totals_[set ^ only(last)] * rows_[last].sums[set & rows_[last].relevant];
}

Block::Choice Block::draw(RandomStream& random) const {
  const auto pick_by_weight = [&](std::size_t count, Weight total, auto weight) {
    return pick(count, total.mantissa, random,
                [&](std::size_t index) { return on_scale(weight(index), total.exponent); });
  };
  Choice choice(members_.size());
  for (Subset set = totals_.size() - 1; set;) {
    const std::size_t last = pick_by_weight(members_.size(), totals_[set], [&](std::size_t member) {
      return set & only(member) ? ending_in(set, member) : kZeroWeight;
    });
    set ^= only(last);
    const Row& row = rows_[last];
    const std::vector<Menu::Entry>& entries = row.menu->entries;
    const auto fitting = [&](std::size_t i) {
      return row.ties(entries[i]) & ~set ? kZeroWeight : entries[i].weight;
    };
    choice[last] = &entries[pick_by_weight(entries.size(), row.sums[set & row.relevant], fitting)];
  }
  return choice;
}

double Block::log_chance(const Choice& choice) {
  Subset ties[kLargestBlock];
  double score = 0;
  for (std::size_t member = 0; member < choice.size(); ++member) {
    ties[member] = rows_[member].ties(*choice[member]);
    score += choice[member]->score;
  }
  const Subset everyone = totals_.size() - 1;
  orderings_.assign(everyone + 1, 0);
  orderings_[0] = 1;
  for (Subset set = 0; set < everyone; ++set) {
    if (orderings_[set] == 0) continue;
    for_each_member(everyone ^ set, [&](std::size_t next) {
      if (!(ties[next] & ~set)) orderings_[set | only(next)] += orderings_[set];
    });
  }
  return score + std::log(orderings_[everyone]);
}

}  // namespace evidens::networks
