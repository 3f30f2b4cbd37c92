# The libraries of which the runtime needs only headers. Those serve any CPU, so a cross build takes
# them from the machine that it runs on.

# Makes `target` for the library that has `header`, such as hwy/highway.h.
function(pare_header_library target header)
  string(TOUPPER ${target}_INCLUDE_DIR variable)
  find_path(${variable} ${header} PATHS /usr/include PATH_SUFFIXES eigen3
            NO_CMAKE_FIND_ROOT_PATH REQUIRED)
  set(folder ${${variable}})
  if(CMAKE_CROSSCOMPILING)
    # Through a link, since the folder also holds this machine's C library.
    get_filename_component(library ${header} DIRECTORY)
    set(folder ${PROJECT_BINARY_DIR}/headers)
    file(MAKE_DIRECTORY ${folder})
    file(CREATE_LINK ${${variable}}/${library} ${folder}/${library} SYMBOLIC)
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${folder})
endfunction()

pare_header_library(pare_eigen Eigen/Core)
pare_header_library(pare_flatbuffers_headers flatbuffers/flatbuffers.h)
pare_header_library(pare_highway hwy/highway.h)
if(PARE_OPENCL)
  pare_header_library(pare_opencl_headers CL/cl.h)
endif()

pare_header_library(pare_fmt fmt/format.h)
if(CMAKE_CROSSCOMPILING)
  target_compile_definitions(pare_fmt INTERFACE FMT_HEADER_ONLY)
else()
  # The compiled library makes each source file quicker to compile.
  find_package(fmt REQUIRED)
  target_link_libraries(pare_fmt INTERFACE fmt::fmt)
endif()
