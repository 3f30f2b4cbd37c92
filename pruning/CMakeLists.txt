file(GLOB pruning_sources CONFIGURE_DEPENDS *.cc)
pare_module(pare_pruning
  SOURCES ${pruning_sources}
  LINKS pare_graph pare_training
  HEADERS_FROM pare_model)
