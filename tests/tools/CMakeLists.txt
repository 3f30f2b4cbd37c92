pare_suite(tools
  SOURCES output_test.cc recipe_test.cc
  LINKS pare_commands)
