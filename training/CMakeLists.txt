add_subdirectory(data)

find_package(hwy REQUIRED)
pare_module(pare_training_kernels
  SOURCES kernels.cc
  LINKS pare_ops hwy::hwy)

file(GLOB training_sources CONFIGURE_DEPENDS *.cc gradients/*.cc)
list(FILTER training_sources EXCLUDE REGEX "/kernels\\.cc$")
pare_module(pare_training
  SOURCES ${training_sources}
  LINKS pare_data pare_graph pare_training_kernels
  HEADERS_FROM pare_model)
set_source_files_properties(resume_file.cc PROPERTIES
  COMPILE_DEFINITIONS PARE_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

# For files with plain loops over whole tensors, which GCC does not vectorize at -O2 by itself.
# The options rule out the precompiled header.
function(pare_vectorize)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
    "-fno-math-errno;-fno-trapping-math;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")
endfunction()
pare_vectorize(augmentation.cc moments.cc optimizer.cc parameters.cc substitution.cc gradients/elementwise.cc
               gradients/spatial.cc)
