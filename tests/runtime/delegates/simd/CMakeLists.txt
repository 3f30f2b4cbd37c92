set(sources elementwise_test.cc layer_test.cc network.cc region_test.cc spatial_test.cc
            transformer_test.cc)

if(NOT CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  pare_suite(simd SOURCES ${sources})
  return()
endif()

# scripts/test_kernels.sh builds this folder as a project of its own, with only the runtime.
cmake_minimum_required(VERSION 3.25)
project(pare_kernel_tests LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(PARE_RUNTIME_ONLY ON)
add_subdirectory(../../../.. pare EXCLUDE_FROM_ALL)

add_executable(simd_tests ${sources})
if(CMAKE_CROSSCOMPILING)
  # Catch2's library is for another CPU. Version 2 has all of it in its header too.
  pare_header_library(pare_catch catch2/catch.hpp)
  file(CONFIGURE OUTPUT main.cc CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
  target_sources(simd_tests PRIVATE main.cc)
  target_link_libraries(simd_tests PRIVATE pare_catch)
else()
  find_package(Catch2 REQUIRED)
  target_link_libraries(simd_tests PRIVATE Catch2::Catch2WithMain)
endif()
target_link_libraries(simd_tests PRIVATE pare_simd pare_xnnpack)
target_compile_options(pare_simd_kernels PRIVATE ${PARE_KERNEL_OPTIONS})
