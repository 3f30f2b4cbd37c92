find_package(nlohmann_json REQUIRED)
find_package(Snappy REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)

foreach(folder passes tensorflow lowering)
  file(GLOB ${folder}_sources CONFIGURE_DEPENDS ${folder}/*.cc)
endforeach()

pare_module(pare_passes
  SOURCES ${passes_sources}
  LINKS pare_graph
  HEADERS_FROM pare_model)

pare_module(pare_tensorflow
  SOURCES ${tensorflow_sources}
  LINKS pare_files pare_ops pare_protos nlohmann_json::nlohmann_json Snappy::snappy ${ISAL_LIBRARY})
target_precompile_headers(pare_tensorflow PRIVATE
  <algorithm> <cmath> <filesystem> <map> <schema/meta_graph.pb.h>
  ${PROJECT_SOURCE_DIR}/runtime/model/model.h)

pare_module(pare_lowering
  SOURCES ${lowering_sources}
  LINKS pare_graph pare_tensorflow
  HEADERS_FROM pare_tensorflow)

pare_module(pare_pipeline
  SOURCES pipeline/pipeline.cc pipeline/survey.cc
  LINKS pare_lowering pare_passes pare_targets
  HEADERS_FROM pare_tensorflow)

# These spend their time in the kernels and in protobuf, so optimizing them only slows the build.
foreach(target pare_tensorflow pare_lowering pare_pipeline)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
