pare_module(pare_xnnpack
  SOURCES layers.cc packed_weights.cc nodes.cc non_finite.cc subgraph_builder.cc xnnpack_delegate.cc
  LINKS pare_interpreter pare_pinned_xnnpack
  HEADERS_FROM pare_model)
