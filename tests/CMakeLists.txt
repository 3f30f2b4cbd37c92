find_package(Catch2 REQUIRED)

# Tests run once, so compiling them quickly matters more than running them quickly.
add_compile_options(-O0)
add_compile_definitions(PARE_TESTDATA="${PROJECT_SOURCE_DIR}/testdata")

set(recorded_models ${PROJECT_SOURCE_DIR}/testdata/models.tar.xz)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${recorded_models})
file(REMOVE_RECURSE ${CMAKE_CURRENT_BINARY_DIR}/models)
file(ARCHIVE_EXTRACT INPUT ${recorded_models} DESTINATION ${CMAKE_CURRENT_BINARY_DIR}/models)
add_compile_definitions(PARE_MODELS="${CMAKE_CURRENT_BINARY_DIR}/models")

pare_module(pare_test_support
  SOURCES support/graphs.cc
  LINKS pare_backends pare_data pare_graph Catch2::Catch2)
target_precompile_headers(pare_test_support PRIVATE support/catch.h support/graphs.h)

# A Catch2 suite, which is one CTest test.
function(pare_suite name)
  cmake_parse_arguments(PARSE_ARGV 1 suite "" "" "SOURCES;LINKS")
  add_executable(${name}_tests ${suite_SOURCES})
  target_link_libraries(${name}_tests PRIVATE pare_test_support Catch2::Catch2WithMain ${suite_LINKS})
  target_precompile_headers(${name}_tests REUSE_FROM pare_test_support)
  set_target_properties(${name}_tests PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name}_tests PRIVATE -fPIC)
  add_test(NAME ${name} COMMAND ${name}_tests)
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

# Each file of command-line tests is one CTest test.
set(PARE_PYTHON ${PROJECT_SOURCE_DIR}/build/venv/bin/python CACHE FILEPATH
    "A Python with the packages in tests/requirements.txt")
add_test(NAME structure COMMAND ${PARE_PYTHON} -m pytest -q -p no:cacheprovider
         ${CMAKE_CURRENT_SOURCE_DIR}/test_structure.py)
file(GLOB cli_tests CONFIGURE_DEPENDS cli/test_*.py)
foreach(file IN LISTS cli_tests)
  get_filename_component(name ${file} NAME_WE)
  string(REPLACE "test_" "cli_" name ${name})
  add_test(NAME ${name} COMMAND ${PARE_PYTHON} -m pytest -q -p no:cacheprovider ${file})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "PARE=$<TARGET_FILE:pare>;PARE_SANITIZERS=${PARE_SANITIZERS}")
endforeach()
