# simulator._core: the planner and the CPU kernels.

# The planners, which _cuda needs too. They pass OpenMP on to both.
file(GLOB_RECURSE plan_sources CONFIGURE_DEPENDS cpp/plan/*.cpp)
file(GLOB sector_sources CONFIGURE_DEPENDS cpp/sector/*.cpp)
add_library(plan OBJECT ${plan_sources} ${sector_sources})
target_link_libraries(plan PUBLIC OpenMP::OpenMP_CXX)

add_extension(_core SOURCES cpp/cpu/*.cpp cpp/noise/*.cpp cpp/sector/find/*.cpp cpp/frame/*.cpp
              BINDINGS cpp/bindings/core*.cpp)
target_link_libraries(_core PRIVATE plan)

# The vector kernels are compiled once for each instruction set and chosen at run time.
function(add_instruction_set name)
  file(GLOB sources CONFIGURE_DEPENDS cpp/cpu/simd/*.cpp)
  add_library(simd_${name} OBJECT ${sources})
  target_compile_definitions(simd_${name} PRIVATE SIMULATOR_ISA=${name})
  target_compile_options(simd_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_link_libraries(simd_${name} PRIVATE OpenMP::OpenMP_CXX)
  target_link_libraries(_core PRIVATE simd_${name})
endfunction()

# Narrowest first: of an inline function's copies the linker keeps the first, which any CPU must run.
add_instruction_set(baseline)
if(IS_X86_64)
  add_instruction_set(avx2 -mavx2 -mfma)
  add_instruction_set(avx512 -mavx512f -mavx512dq -mfma)
endif()
