pare_suite(pruning
  SOURCES pruning_test.cc
  LINKS pare_pruning)
