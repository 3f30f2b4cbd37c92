find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(nlohmann_json REQUIRED)

pare_module(pare_data
  SOURCES archive.cc bmp.cc feed.cc image.cc image_folder.cc input_adapter.cc jpeg.cc labels.cc
          metrics.cc npy.cc parallel.cc plain_text.cc png.cc preprocessing.cc samples.cc
  LINKS pare_backends pare_progress JPEG::JPEG PNG::PNG ZLIB::ZLIB nlohmann_json::nlohmann_json
  HEADERS_FROM pare_model)
# These run once per command, and optimizing them would double the module's compile time.
set_source_files_properties(image_folder.cc labels.cc samples.cc PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(preprocessing.cc PROPERTIES COMPILE_OPTIONS -Og)
set_source_files_properties(image.cc input_adapter.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
