find_package(nlohmann_json REQUIRED)
find_package(Snappy REQUIRED)
find_library(ISAL_LIBRARY isal REQUIRED)

foreach(folder passes building keras tensorflow lowering)
  file(GLOB ${folder}_sources CONFIGURE_DEPENDS ${folder}/*.cc)
endforeach()

pare_module(pare_passes
  SOURCES ${passes_sources}
  LINKS pare_graph
  HEADERS_FROM pare_model)

pare_module(pare_building
  SOURCES ${building_sources}
  LINKS pare_graph
  HEADERS_FROM pare_model)

# Debian's shared HDF5 brings in curl and some thirty more libraries, which every command would load.
find_path(HDF5_INCLUDE_DIR hdf5.h PATH_SUFFIXES hdf5/serial REQUIRED)
find_library(HDF5_LIBRARY libhdf5_serial.a REQUIRED)
find_library(HDF5_HL_LIBRARY libhdf5_serial_hl.a REQUIRED)
find_library(SZIP_LIBRARY sz REQUIRED)
pare_module(pare_keras
  SOURCES ${keras_sources}
  LINKS pare_building nlohmann_json::nlohmann_json ${HDF5_HL_LIBRARY} ${HDF5_LIBRARY} ${SZIP_LIBRARY}
        ${CMAKE_DL_LIBS} z)
target_include_directories(pare_keras SYSTEM PRIVATE ${HDF5_INCLUDE_DIR})
target_precompile_headers(pare_keras PRIVATE
  <algorithm> <cmath> <map> <set> ${PROJECT_SOURCE_DIR}/graph/ops.h)
target_compile_options(pare_keras PRIVATE -Og)

pare_module(pare_tensorflow
  SOURCES ${tensorflow_sources}
  LINKS pare_files pare_ops pare_protos nlohmann_json::nlohmann_json Snappy::snappy ${ISAL_LIBRARY})
target_precompile_headers(pare_tensorflow PRIVATE
  <algorithm> <cmath> <filesystem> <map> <schema/meta_graph.pb.h>
  ${PROJECT_SOURCE_DIR}/runtime/model/model.h)

pare_module(pare_lowering
  SOURCES ${lowering_sources}
  LINKS pare_building pare_tensorflow
  HEADERS_FROM pare_tensorflow)

pare_module(pare_pipeline
  SOURCES pipeline/pipeline.cc pipeline/survey.cc
  LINKS pare_keras pare_lowering pare_passes pare_targets
  HEADERS_FROM pare_tensorflow)

# These spend their time in the kernels and in protobuf, so optimizing them only slows the build.
foreach(target pare_building pare_tensorflow pare_lowering pare_pipeline)
  target_compile_options(${target} PRIVATE -O1)
endforeach()
# These two go over every weight.
set_source_files_properties(passes/fold_affine.cc building/shared_weights.cc PROPERTIES
  COMPILE_OPTIONS "-O2;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")
