pare_module(pare_progress
  SOURCES progress.cc
  LINKS pare_base)

add_subdirectory(data)
