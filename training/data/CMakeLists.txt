find_package(ICU REQUIRED COMPONENTS uc)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
find_library(SNDFILE_LIBRARY sndfile REQUIRED)

file(GLOB data_sources CONFIGURE_DEPENDS *.cc tasks/*.cc)
pare_module(pare_data
  SOURCES ${data_sources}
  LINKS pare_backends pare_files pare_metadata ICU::uc JPEG::JPEG PNG::PNG ZLIB::ZLIB
        ${EXIF_LIBRARY} ${SNDFILE_LIBRARY} nlohmann_json::nlohmann_json
  HEADERS_FROM pare_model)
# These run once per command, and optimizing them would double the module's compile time.
set_source_files_properties(array_files.cc class_folders.cc file_index.cc label_columns.cc
  label_matcher.cc label_table.cc labels.cc sample_files.cc sample_source.cc samples.cc
  tasks/annotation_files.cc tasks/average_precision.cc tasks/detections.cc tasks/targets.cc
  tasks/task_meter.cc
  PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(class_names.cc described_inputs.cc described_outputs.cc
  preprocessing.cc task_library.cc tasks/coco.cc
  PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(image.cc input_adapter.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
