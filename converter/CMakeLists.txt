pare_module(pare_writer
  SOURCES tflite/op_versions.cc tflite/writer.cc
  LINKS pare_model
  HEADERS_FROM pare_model)

pare_module(pare_graph
  SOURCES graph/builder.cc graph/edit.cc graph/folding.cc graph/ops.cc
  LINKS pare_ops
  HEADERS_FROM pare_model)

pare_module(pare_pipeline
  SOURCES pipeline/pipeline.cc
  LINKS pare_graph pare_writer
  HEADERS_FROM pare_model)
