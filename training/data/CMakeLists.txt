pare_module(pare_data
  SOURCES feed.cc npy.cc
  LINKS pare_backends pare_progress
  HEADERS_FROM pare_model)
