pare_module(pare_hexagon
  SOURCES hexagon_delegate.cc
  LINKS pare_interpreter
  HEADERS_FROM pare_model)
