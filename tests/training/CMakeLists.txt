pare_suite(training
  SOURCES gradients_test.cc kernels_test.cc
  LINKS pare_training)
