cmake_minimum_required(VERSION 3.25)
project(pare VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Converts, prunes, quantizes and verifies TensorFlow Lite models")

include(GNUInstallDirs)

# A project that fetches Pare most likely wants to run models.
string(COMPARE NOTEQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} is_embedded)
option(PARE_RUNTIME_ONLY "Build the runtime library alone, without protobuf" ${is_embedded})
option(PARE_XNNPACK "Build the xnnpack backend" ON)
option(PARE_HEXAGON "Build the hexagon backend, which needs Linux or Android" ON)
option(PARE_OPENCL "Build the opencl backend, which needs OpenCL's headers and dlopen" ON)
if(NOT PARE_RUNTIME_ONLY AND NOT (PARE_XNNPACK AND PARE_HEXAGON AND PARE_OPENCL))
  message(FATAL_ERROR "The tool needs every backend. Switch one off only with PARE_RUNTIME_ONLY")
endif()
option(PARE_JAVA "Build pare.jar and its JNI library, which needs a JDK" OFF)
option(PARE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PARE_UNITY "Compile several source files at a time, which shortens a full build" ON)
option(PARE_WERROR "Treat warnings as errors" OFF)
set(PARE_SANITIZERS "" CACHE STRING "Passed to -fsanitize, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

# Designated initializers leave fields to their defaults on purpose.
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_GREATER_EQUAL 13
   AND CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  # Left to follow -O, these would make a precompiled header unfit for files with another -O.
  add_compile_options(-munroll-only-small-loops -mvzeroupper)
endif()
if(PARE_WERROR)
  add_compile_options(-Werror)
endif()
if(PARE_SANITIZERS)
  add_compile_options(-fsanitize=${PARE_SANITIZERS} -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=${PARE_SANITIZERS})
endif()

# One static library per module; LINKS are the modules and packages that it may include.
# HEADERS_FROM names the target whose precompiled header it shares. With PARE_UNITY its files share
# their template instances, and so their private names must differ. A file with options of its own
# is compiled alone.
function(pare_module name)
  cmake_parse_arguments(PARSE_ARGV 1 module "" "HEADERS_FROM" "SOURCES;LINKS")
  add_library(${name} STATIC ${module_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${module_LINKS})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ${PARE_UNITY} UNITY_BUILD_BATCH_SIZE 10)
  if(module_HEADERS_FROM)
    target_precompile_headers(${name} REUSE_FROM ${module_HEADERS_FROM})
  endif()
endfunction()

find_package(Threads REQUIRED)
include(scripts/cmake/headers.cmake)
include(scripts/cmake/pinned.cmake)

add_subdirectory(schema)
add_subdirectory(runtime)
if(NOT PARE_RUNTIME_ONLY)
  add_subdirectory(graph)
  add_subdirectory(converter)
  add_subdirectory(training)
  add_subdirectory(pruning)
  add_subdirectory(quantizer)
  add_subdirectory(tools)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT PARE_RUNTIME_ONLY)
  include(scripts/cmake/packaging.cmake)
endif()

if(PARE_TESTS AND NOT PARE_RUNTIME_ONLY)
  enable_testing()
  add_subdirectory(tests)
endif()
