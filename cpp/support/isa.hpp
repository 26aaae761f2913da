#pragma once

#include <string>
#include <vector>

namespace evidens {

/// Instruction sets that the hot loops are compiled for. On Arm the baseline is NEON.
enum class Isa { baseline, avx2, avx512 };

/// Names of the sets this CPU runs, oldest first.
std::vector<std::string> supported_isas();

/// The set in use: the newest supported one, unless `use_isa` chose another.
Isa active_isa();

/// Selects a set for the whole process. Throws std::invalid_argument if the CPU lacks it.
void use_isa(const std::string& name);

}  // namespace evidens

/// The copy of `template <Isa> function` for the active instruction set. A header declares the
/// template, and a *.simd.cpp file defines `template <> ... function<kIsa>(...)`.
#if defined(__x86_64__)
#define EVIDENS_DISPATCH(function)                                                       \
  (::evidens::active_isa() == ::evidens::Isa::avx512 ? &function<::evidens::Isa::avx512> \
   : ::evidens::active_isa() == ::evidens::Isa::avx2 ? &function<::evidens::Isa::avx2>   \
                                                     : &function<::evidens::Isa::baseline>)
#else
#define EVIDENS_DISPATCH(function) (&function<::evidens::Isa::baseline>)
#endif
