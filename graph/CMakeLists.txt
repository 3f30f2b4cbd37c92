file(GLOB targets_sources CONFIGURE_DEPENDS targets/*.cc)
pare_module(pare_targets
  SOURCES ${targets_sources}
  LINKS pare_interpreter pare_writer
  HEADERS_FROM pare_model)

target_link_libraries(pare_passes PUBLIC pare_targets)
