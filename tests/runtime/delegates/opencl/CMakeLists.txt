pare_suite(opencl SOURCES interpreters_test.cc)

# For the command-line tests.
add_library(mock_opencl MODULE mock_driver.cc)
target_link_libraries(mock_opencl PRIVATE pare_opencl_headers ${CMAKE_DL_LIBS})
set_target_properties(mock_opencl PROPERTIES CXX_VISIBILITY_PRESET default)
