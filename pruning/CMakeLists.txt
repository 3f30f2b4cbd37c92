file(GLOB pruning_sources CONFIGURE_DEPENDS *.cc)
pare_module(pare_pruning
  SOURCES ${pruning_sources}
  LINKS pare_targets pare_training pare_eigen
  HEADERS_FROM pare_model)
pare_vectorize(curvature.cc layer_rows.cc refit.cc sparse_solver.cc views.cc)
