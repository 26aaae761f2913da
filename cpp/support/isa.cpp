#include "support/isa.hpp"

#include <algorithm>
#include <atomic>
#include <stdexcept>

namespace evidens {
namespace {

#if defined(EVIDENS_EMULATE_AVX512)
bool runs_avx512() { return true; }
#elif defined(__x86_64__)
bool runs_avx512() {
  return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
         __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512vl");
}
#endif

std::atomic<Isa> active{static_cast<Isa>(supported_isas().size() - 1)};

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
      __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2")) {
    names.push_back("avx2");
    if (runs_avx512()) names.push_back("avx512");
  }
#endif
  return names;
}

Isa active_isa() { return active.load(std::memory_order_relaxed); }

void use_isa(const std::string& name) {
  const auto names = supported_isas();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    std::string choices;
    for (const auto& supported : names) choices += (choices.empty() ? "" : ", ") + supported;
    throw std::invalid_argument("EVIDENS_ISA is '" + name + "', but this CPU runs only " + choices);
  }
  active = static_cast<Isa>(found - names.begin());
}

}  // namespace evidens
