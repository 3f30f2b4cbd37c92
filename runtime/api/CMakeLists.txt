pare_module(pare_backends
  SOURCES backends.cc
  LINKS pare_interpreter pare_simd $<TARGET_NAME_IF_EXISTS:pare_hexagon>
        $<TARGET_NAME_IF_EXISTS:pare_opencl> $<TARGET_NAME_IF_EXISTS:pare_xnnpack>
  HEADERS_FROM pare_model)
set_property(SOURCE backends.cc PROPERTY COMPILE_DEFINITIONS
  PARE_HAS_HEXAGON=$<BOOL:${PARE_HEXAGON}> PARE_HAS_OPENCL=$<BOOL:${PARE_OPENCL}>
  PARE_HAS_XNNPACK=$<BOOL:${PARE_XNNPACK}>)

# It exports the C API alone.
add_library(pare_runtime SHARED boundary.cc c_api.cc custom_op.cc model.cc tensor.cc)
add_library(pare::runtime ALIAS pare_runtime)
target_link_libraries(pare_runtime PRIVATE pare_backends)
target_include_directories(pare_runtime PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(pare_runtime PRIVATE PARE_VERSION="${PROJECT_VERSION}")
if(NOT APPLE AND NOT WIN32)
  target_link_options(pare_runtime PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endif()
set_target_properties(pare_runtime PROPERTIES
  EXPORT_NAME runtime VERSION ${PROJECT_VERSION} SOVERSION 0
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/pare)
install(TARGETS pare_runtime EXPORT pare)
install(DIRECTORY include/pare TYPE INCLUDE)
install(EXPORT pare NAMESPACE pare:: FILE pare-targets.cmake DESTINATION ${package_folder})

include(CMakePackageConfigHelpers)
# Later releases keep the API of earlier ones.
write_basic_package_version_file(pare-config-version.cmake COMPATIBILITY AnyNewerVersion)
file(CONFIGURE OUTPUT pare-config.cmake @ONLY
     CONTENT "include(\${CMAKE_CURRENT_LIST_DIR}/pare-targets.cmake)\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pare-config.cmake
              ${CMAKE_CURRENT_BINARY_DIR}/pare-config-version.cmake
        DESTINATION ${package_folder})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(pare.pc.in pare.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/pare.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
