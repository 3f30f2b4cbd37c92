find_library(XNNPACK_LIBRARY XNNPACK REQUIRED)

pare_module(pare_xnnpack
  SOURCES nodes.cc non_finite.cc subgraph_builder.cc xnnpack_delegate.cc
  LINKS pare_interpreter ${XNNPACK_LIBRARY}
  HEADERS_FROM pare_model)
