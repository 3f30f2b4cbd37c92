find_package(fmt REQUIRED)

pare_module(pare_base
  SOURCES base/array.cc base/buffer.cc base/data_type.cc base/error.cc base/file.cc
          base/fixed_point.cc base/shape.cc base/text.cc
  LINKS fmt::fmt)

pare_module(pare_model
  SOURCES model/model.cc model/options.cc model/quantization.cc model/reader.cc model/sparsity.cc
          model/validate.cc model/zip_trailer.cc
  LINKS pare_base pare_flatbuffers)
target_precompile_headers(pare_model PRIVATE
  <algorithm> <cmath> <functional> <map> <numeric> <optional> <set> <unordered_map>
  model/model.h)
