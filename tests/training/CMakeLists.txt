pare_suite(training
  SOURCES drawing_test.cc gradients_test.cc kernels_test.cc
  LINKS pare_training)
