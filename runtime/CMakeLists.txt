find_package(Eigen3 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)

pare_module(pare_base
  SOURCES base/array.cc base/buffer.cc base/data_type.cc base/error.cc base/file.cc
          base/file_output.cc base/fixed_point.cc base/log.cc base/shape.cc base/text.cc
  LINKS fmt::fmt)

pare_module(pare_model
  SOURCES model/model.cc model/options.cc model/quantization.cc model/reader.cc model/sparsity.cc
          model/validate.cc model/zip_trailer.cc
  LINKS pare_base pare_flatbuffers)
target_precompile_headers(pare_model PRIVATE
  <algorithm> <cmath> <functional> <map> <numeric> <optional> <set> <unordered_map>
  model/model.h)

file(GLOB ops_sources CONFIGURE_DEPENDS ops/*.cc)
pare_module(pare_ops
  SOURCES ${ops_sources}
  LINKS pare_model
  HEADERS_FROM pare_model)
target_link_libraries(pare_ops PRIVATE Eigen3::Eigen)
set_source_files_properties(ops/convolution.cc ops/matmul.cc ops/pooling.cc
  ops/reduction.cc ops/weighted_layer.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

find_library(PTHREADPOOL_LIBRARY pthreadpool REQUIRED)
pare_module(pare_interpreter
  SOURCES interpreter/arena_planner.cc interpreter/delegate.cc interpreter/executor.cc
          interpreter/inferred_graph.cc interpreter/interpreter.cc interpreter/partitioner.cc
          interpreter/thread_pool.cc
  LINKS pare_ops ${PTHREADPOOL_LIBRARY}
  HEADERS_FROM pare_model)

add_subdirectory(delegates/hexagon)
add_subdirectory(delegates/simd)
add_subdirectory(delegates/xnnpack)
add_subdirectory(api)
