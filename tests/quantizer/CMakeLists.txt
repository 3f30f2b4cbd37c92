pare_suite(quantizer
  SOURCES grid_test.cc layer_fit_test.cc preparation_test.cc rounding_test.cc
  LINKS pare_quantizer)
