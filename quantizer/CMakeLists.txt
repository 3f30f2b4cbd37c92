add_library(pare_quantizer INTERFACE)
