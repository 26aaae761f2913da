cmake_minimum_required(VERSION 3.20...4.0)
project(evidens LANGUAGES CXX)

option(EVIDENS_WERROR "Treat compiler warnings as errors" OFF)
option(EVIDENS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(EVIDENS_EMULATE_AVX512 "For tests: build the avx512 loops on eight emulated lanes" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Link-time optimisation could move AVX code into functions that every CPU runs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG REQUIRED)
find_package(OpenMP COMPONENTS CXX)
find_package(xsimd 13 CONFIG QUIET)

add_library(settings INTERFACE)
target_include_directories(settings INTERFACE cpp)
target_compile_options(settings INTERFACE -Wall -Wextra -fno-math-errno
                       $<$<BOOL:${EVIDENS_WERROR}>:-Werror>)
if(OpenMP_CXX_FOUND)
  target_link_libraries(settings INTERFACE OpenMP::OpenMP_CXX)
endif()
if(xsimd_FOUND)
  target_link_libraries(settings INTERFACE xsimd)
else()
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import pythran; print(pythran.get_include())"
    OUTPUT_VARIABLE xsimd_headers OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  target_include_directories(settings SYSTEM INTERFACE ${xsimd_headers})
endif()
if(EVIDENS_SANITIZE)
  set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
  target_compile_options(settings INTERFACE ${sanitizers} -O1 -g1)
  target_link_options(settings INTERFACE ${sanitizers})
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
file(GLOB_RECURSE simd_sources CONFIGURE_DEPENDS cpp/*.simd.cpp)
list(FILTER sources EXCLUDE REGEX "\\.simd\\.cpp$")

pybind11_add_module(_core NO_EXTRAS ${sources})
target_link_libraries(_core PRIVATE settings)

# Parsing headers would take most of the build, so the common ones are precompiled, and the
# bindings are compiled as one file.
set(common_headers <algorithm> <array> <atomic> <chrono> <cmath> <functional> <memory> <optional>
                   <span> <string> <thread> <vector>)
target_precompile_headers(_core PRIVATE ${common_headers})
file(GLOB bindings cpp/bindings/*.cpp)
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)

# Each *.simd.cpp is compiled once per instruction set. The linker keeps the first copy of an
# inline function, so the sets are added from oldest to newest.
function(add_instruction_set name)
  add_library(${name} OBJECT ${simd_sources})
  target_link_libraries(${name} PRIVATE settings)
  target_precompile_headers(${name} PRIVATE ${common_headers} <xsimd/xsimd.hpp>)
  target_compile_definitions(${name} PRIVATE EVIDENS_ISA=${name})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Debug>:-O2> ${ARGN})
  target_link_libraries(_core PRIVATE "$<FILTER:$<TARGET_OBJECTS:${name}>,EXCLUDE,[.][gp]ch$>")
  add_dependencies(_core ${name})
endfunction()

add_instruction_set(baseline)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" EVIDENS_X86)
if(EVIDENS_X86)
  set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
  add_instruction_set(avx2 ${avx2_flags})
  if(EVIDENS_EMULATE_AVX512)
    add_instruction_set(avx512 ${avx2_flags} -O1 -Wno-psabi -DXSIMD_WITH_EMULATED=1
                        "-DXSIMD_DEFAULT_ARCH=xsimd::emulated<512>")
    set_source_files_properties(cpp/support/isa.cpp PROPERTIES
                                COMPILE_DEFINITIONS EVIDENS_EMULATE_AVX512)
  else()
    # GCC 12 reports the deliberately undefined registers in its own AVX-512 headers (bug 105593).
    # To avoid traps it also masks vector arithmetic under an `if`, and then takes the bool for the
    # mask, so that only the first lane is computed.
    set(gcc_flags -Wno-maybe-uninitialized -Wno-uninitialized -fno-trapping-math)
    add_instruction_set(avx512 ${avx2_flags} -mavx512f -mavx512cd -mavx512dq -mavx512bw -mavx512vl
                        "$<$<CXX_COMPILER_ID:GNU>:${gcc_flags}>")
  endif()
endif()

install(TARGETS _core DESTINATION evidens)

# Packing a few scalar power sums into vectors through memory stalls more than it saves.
set_source_files_properties(cpp/kde/sweep_polynomial.simd.cpp PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
