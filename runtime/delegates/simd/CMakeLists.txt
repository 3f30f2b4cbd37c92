pare_module(pare_simd
  SOURCES simd_delegate.cc
  LINKS pare_interpreter
  HEADERS_FROM pare_model)
