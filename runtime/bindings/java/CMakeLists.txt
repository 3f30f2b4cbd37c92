find_package(Java REQUIRED COMPONENTS Development)
# Only the header is needed, so no component is required.
find_package(JNI REQUIRED OPTIONAL_COMPONENTS JVM)
include(UseJava)

add_library(pare_jni SHARED jni.cc)
target_include_directories(pare_jni PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(pare_jni PRIVATE pare_runtime pare_delegate JNI::JNI)
set_target_properties(pare_jni PROPERTIES
  INSTALL_RPATH $ORIGIN LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
install(TARGETS pare_jni)

# Android takes Java 8.
set(CMAKE_JAVA_COMPILE_FLAGS --release 8 -Xlint:all,-options)
if(PARE_WERROR)
  list(APPEND CMAKE_JAVA_COMPILE_FLAGS -Werror)
endif()
# Only to compile against. An app has the real interface, from LiteRT's own archive.
add_jar(pare_stock_interface SOURCES org/tensorflow/lite/Delegate.java)
file(GLOB java_sources CONFIGURE_DEPENDS pare/*.java)
add_jar(pare_jar SOURCES ${java_sources} INCLUDE_JARS pare_stock_interface
        OUTPUT_NAME pare OUTPUT_DIR ${PROJECT_BINARY_DIR}/lib)
install_jar(pare_jar DESTINATION ${CMAKE_INSTALL_DATADIR}/java)
