add_subdirectory(data)

find_package(hwy REQUIRED)
pare_module(pare_training_kernels
  SOURCES kernels.cc
  LINKS pare_ops hwy::hwy)

file(GLOB training_sources CONFIGURE_DEPENDS *.cc gradients/*.cc team/team.cc)
list(FILTER training_sources EXCLUDE REGEX "/kernels\\.cc$")
pare_module(pare_training
  SOURCES ${training_sources}
  LINKS pare_data pare_graph pare_training_kernels ${CMAKE_DL_LIBS}
  HEADERS_FROM pare_model)
set_source_files_properties(resume_file.cc PROPERTIES
  COMPILE_DEFINITIONS PARE_VERSION="${PROJECT_VERSION}" SKIP_PRECOMPILE_HEADERS ON)

file(RELATIVE_PATH libraries_from_program
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(team/team.cc PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  COMPILE_DEFINITIONS PARE_LIBRARIES_FROM_PROGRAM="${libraries_from_program}")
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND AND NOT CMAKE_CROSSCOMPILING)
  add_library(pare_mpi MODULE team/mpi_module.cc)
  target_include_directories(pare_mpi PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(pare_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(pare_mpi PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  install(TARGETS pare_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()

# For files with plain loops over whole tensors, which GCC does not vectorize at -O2 by itself.
# The options rule out the precompiled header.
function(pare_vectorize)
  set_source_files_properties(${ARGN} PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_OPTIONS
    "-fno-math-errno;-fno-trapping-math;$<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>")
endfunction()
pare_vectorize(moments.cc optimizer.cc parameters.cc picture.cc substitution.cc
               gradients/elementwise.cc gradients/spatial.cc)
