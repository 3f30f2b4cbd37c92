add_library(pare_pruning INTERFACE)
