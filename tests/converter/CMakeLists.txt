pare_suite(converter
  SOURCES random_graph_test.cc rewrites_test.cc
  LINKS pare_passes pare_targets)

add_test(NAME ops_page_is_current
         COMMAND sh -c "$<TARGET_FILE:pare_ops_page> | diff - ${PROJECT_SOURCE_DIR}/docs/ops.md")
