file(GLOB pruning_sources CONFIGURE_DEPENDS *.cc structured/*.cc)
pare_module(pare_pruning
  SOURCES ${pruning_sources}
  LINKS pare_targets pare_training pare_eigen
  HEADERS_FROM pare_model)
pare_vectorize(curvature.cc factoring.cc layer_loss.cc layer_rows.cc refit.cc sparse_solver.cc structured/redundancy.cc)
# These only plan the work, and optimizing them would double the module's compile time.
set_source_files_properties(prune.cc pruner.cc recovery.cc selection.cc unrolled.cc way_back.cc
  factor_widths.cc factored_layers.cc weight_pruner.cc
  structured/channel_map.cc structured/cutting.cc structured/reshape_size.cc
  structured/structured_pruner.cc structured/tracer.cc PROPERTIES COMPILE_OPTIONS -O1)
