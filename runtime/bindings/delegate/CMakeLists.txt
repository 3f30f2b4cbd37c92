add_library(pare_delegate SHARED
  claim.cc part_kernel.cc plugin.cc report.cc settings.cc stock_graph.cc stock_ops.cc survey.cc)
target_link_libraries(pare_delegate PRIVATE pare_backends)
# It only reads graphs and copies tensors, so compiling it quickly matters more.
target_compile_options(pare_delegate PRIVATE -O1)
target_precompile_headers(pare_delegate REUSE_FROM pare_model)
target_link_options(pare_delegate PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(pare_delegate PROPERTIES
  DEFINE_SYMBOL "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS pare_delegate)
