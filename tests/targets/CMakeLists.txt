pare_suite(targets
  SOURCES stock_check_test.cc
  LINKS pare_targets)
