pare_module(pare_base
  SOURCES base/array.cc base/buffer.cc base/data_type.cc base/error.cc base/file.cc
          base/fixed_point.cc base/log.cc base/shape.cc base/system.cc base/text.cc
  LINKS pare_fmt)
target_link_libraries(pare_base PRIVATE pare_eigen Threads::Threads)

if(NOT PARE_RUNTIME_ONLY)
  find_package(ZLIB REQUIRED)
  find_library(MINIZIP_LIBRARY minizip REQUIRED)
  pare_module(pare_files
    SOURCES base/archive.cc base/file_mapping.cc base/file_output.cc base/name_pattern.cc
            base/zip_directory.cc base/zip_writer.cc
    LINKS pare_base ${MINIZIP_LIBRARY} ZLIB::ZLIB)
endif()

pare_module(pare_model
  SOURCES model/model.cc model/options.cc model/quantization.cc model/reader.cc model/sparsity.cc
          model/strings.cc model/validate.cc model/zip_trailer.cc
  LINKS pare_base pare_flatbuffers)
target_precompile_headers(pare_model PRIVATE
  <algorithm> <cmath> <functional> <map> <numeric> <optional> <set> <unordered_map>
  model/model.h)

file(GLOB ops_sources CONFIGURE_DEPENDS ops/*.cc)
pare_module(pare_ops
  SOURCES ${ops_sources}
  LINKS pare_model
  HEADERS_FROM pare_model)
target_link_libraries(pare_ops PRIVATE pare_eigen)
set_source_files_properties(ops/convolution.cc ops/matmul.cc ops/pooling.cc
  ops/reduction.cc ops/weighted_layer.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# These name their operands alike.
set_source_files_properties(ops/rnn.cc ops/svdf.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

pare_module(pare_interpreter
  SOURCES interpreter/arena_planner.cc interpreter/delegate.cc interpreter/executor.cc
          interpreter/inferred_graph.cc interpreter/interpreter.cc interpreter/list_update.cc
          interpreter/partitioner.cc interpreter/thread_pool.cc
  LINKS pare_ops pare_pinned_pthreadpool
  HEADERS_FROM pare_model)

add_subdirectory(delegates/simd)
if(PARE_HEXAGON)
  add_subdirectory(delegates/hexagon)
endif()
if(PARE_OPENCL)
  add_subdirectory(delegates/opencl)
endif()
if(PARE_XNNPACK)
  add_subdirectory(delegates/xnnpack)
endif()
add_subdirectory(api)
# Stock's structs are declared as they are on these systems.
if(CMAKE_SYSTEM_NAME MATCHES "Linux|Android")
  add_subdirectory(bindings/delegate)
endif()
if(PARE_JAVA)
  add_subdirectory(bindings/java)
endif()
