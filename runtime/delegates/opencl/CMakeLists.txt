# In the order in which they need each other.
set(kernels parameters.h common.cl layers.cl elementwise.cl spatial.cl rows.cl)
list(TRANSFORM kernels PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/kernels/)
add_custom_command(OUTPUT kernel_source.cc
  COMMAND ${CMAKE_COMMAND} "-DSOURCES=${kernels}" -DOUTPUT=kernel_source.cc
          -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS ${kernels} embed.cmake
  VERBATIM)

# These only describe work, so optimizing them would mainly slow the build.
set(planning device.cc device_choice.cc library.cc plan.cc lowering/elementwise.cc
             lowering/finish.cc lowering/layers.cc lowering/movement.cc lowering/nodes.cc
             lowering/reductions.cc)
pare_module(pare_opencl
  SOURCES ${planning} device_form.cc opencl_delegate.cc kernel_source.cc
  LINKS pare_interpreter ${CMAKE_DL_LIBS}
  HEADERS_FROM pare_model)
target_link_libraries(pare_opencl PRIVATE pare_opencl_headers)
set_source_files_properties(${planning} opencl_delegate.cc
                            PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
set_source_files_properties(device_form.cc
  PROPERTIES COMPILE_OPTIONS $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
