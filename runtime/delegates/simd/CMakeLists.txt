set(PARE_SIMD_SKIPPED "" CACHE STRING "Highway targets to leave out, such as HWY_AVX2;HWY_SSE4")
set(skipped HWY_SSSE3 HWY_SVE HWY_SVE2 HWY_SVE_256 HWY_SVE2_128 ${PARE_SIMD_SKIPPED})
list(JOIN skipped "|" skipped)

pare_module(pare_simd_kernels
  SOURCES kernels.cc
  LINKS pare_ops)
target_link_libraries(pare_simd_kernels PRIVATE pare_highway)
target_compile_definitions(pare_simd_kernels PRIVATE
  "HWY_DISABLED_TARGETS=(${skipped})" HWY_DISABLE_PCLMUL_AES HWY_IS_DEBUG_BUILD=0)

file(GLOB simd_sources CONFIGURE_DEPENDS *.cc)
list(FILTER simd_sources EXCLUDE REGEX "/kernels\\.cc$")
pare_module(pare_simd
  SOURCES ${simd_sources}
  LINKS pare_interpreter pare_simd_kernels
  HEADERS_FROM pare_model)
set_source_files_properties(matrix.cc parameters.cc winograd.cc
                            PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
# These only look over the graph, so optimizing them would mainly slow the build.
set_source_files_properties(attention_search.cc cost_rule.cc lookup_nodes.cc normalization_nodes.cc
                            rival_cycles.cc simd_delegate.cc wiring.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
