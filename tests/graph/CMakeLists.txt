pare_suite(graph
  SOURCES builder_test.cc rewrite_test.cc targets/hexagon_test.cc targets/stock_check_test.cc
          targets/stock_hexagon_test.cc
  LINKS pare_report)
