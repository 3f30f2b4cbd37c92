file(GLOB quantizer_sources CONFIGURE_DEPENDS *.cc)
pare_module(pare_quantizer
  SOURCES ${quantizer_sources}
  LINKS pare_targets pare_training pare_eigen
  HEADERS_FROM pare_model)
# The time goes into a few loops, which are worth vectorizing. The rest only edits graphs.
target_compile_options(pare_quantizer PRIVATE -O1)
set(loops calibration.cc channel_scales.cc layer_fit.cc layer_moments.cc narrow_grids.cc rounding.cc
          weights.cc)
pare_vectorize(${loops})
set_property(SOURCE ${loops} APPEND PROPERTY COMPILE_OPTIONS -O2)
