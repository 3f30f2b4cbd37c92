file(GLOB metadata_sources CONFIGURE_DEPENDS metadata/*.cc)
pare_module(pare_metadata
  SOURCES ${metadata_sources}
  LINKS pare_files pare_metadata_schema pare_model
  HEADERS_FROM pare_model)
# It runs a few times for each command, so optimizing it only slows the build.
target_compile_options(pare_metadata PRIVATE -Og)

file(GLOB graph_sources CONFIGURE_DEPENDS *.cc)
pare_module(pare_graph
  SOURCES ${graph_sources}
  LINKS pare_files pare_metadata pare_ops
  HEADERS_FROM pare_model)

file(GLOB tflite_sources CONFIGURE_DEPENDS tflite/*.cc)
pare_module(pare_tflite
  SOURCES ${tflite_sources}
  LINKS pare_graph
  HEADERS_FROM pare_model)

file(GLOB_RECURSE targets_sources CONFIGURE_DEPENDS targets/*.cc)
pare_module(pare_targets
  SOURCES ${targets_sources}
  LINKS pare_backends pare_tflite
  HEADERS_FROM pare_model)
# Rules and rewrites run once for each node, so optimizing them only slows the build.
target_compile_options(pare_targets PRIVATE -O1)
# Each of these has its own check_dense, check_pad and so on.
file(GLOB rule_tables CONFIGURE_DEPENDS targets/*/*target.cc targets/nnapi.cc)
set_source_files_properties(${rule_tables} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
