pare_suite(training
  SOURCES drawing_test.cc gradients_test.cc kernels_test.cc optimizer_test.cc
  LINKS pare_training)

pare_suite(data
  SOURCES data/loss_meter_test.cc data/readers_test.cc data/search_test.cc)
