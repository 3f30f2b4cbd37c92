set(sources elementwise_test.cc layer_test.cc network.cc region_test.cc spatial_test.cc)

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

# Catch2's own library with `main` may be for another CPU.
file(CONFIGURE OUTPUT main.cc CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
add_executable(simd_tests ${sources} main.cc)
set_source_files_properties(main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(simd_tests PRIVATE pare_simd pare_xnnpack)
target_compile_options(pare_simd_kernels PRIVATE ${PARE_KERNEL_OPTIONS})
