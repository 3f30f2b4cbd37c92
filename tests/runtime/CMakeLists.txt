pare_suite(runtime
  SOURCES xnnpack_test.cc
  LINKS pare_writer)
