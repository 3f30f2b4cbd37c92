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

pare_module(pare_ops
  SOURCES ops/arithmetic.cc ops/audio.cc ops/binary.cc ops/block.cc ops/constant_value.cc
          ops/control_flow.cc ops/conversion.cc ops/convolution.cc ops/custom_options.cc
          ops/detection.cc ops/gather.cc ops/join.cc ops/lstm.cc ops/multiplies.cc ops/matmul.cc
          ops/normalization.cc ops/op.cc ops/pad.cc ops/pooling.cc ops/reduction.cc
          ops/registry.cc ops/resize.cc ops/search.cc ops/shape.cc ops/slice.cc
          ops/strided_loop.cc ops/transposed_and_3d.cc ops/unary.cc ops/weighted_layer.cc
          ops/window.cc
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
