file(GLOB quantizer_sources CONFIGURE_DEPENDS *.cc)
pare_module(pare_quantizer
  SOURCES ${quantizer_sources}
  LINKS pare_targets pare_training pare_eigen
  HEADERS_FROM pare_model)
# The time goes into a few loops, which are worth vectorizing. The rest only edits graphs.
target_compile_options(pare_quantizer PRIVATE -O1)
set_source_files_properties(calibration.cc reconstruction.cc weights.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
set_source_files_properties(rounding.cc PROPERTIES COMPILE_OPTIONS -O2)
