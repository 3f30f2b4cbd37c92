pare_suite(pruning
  SOURCES importance_test.cc layer_loss_test.cc pruning_test.cc
  LINKS pare_pruning)
