# Two targets, so that the runtime can use the flatbuffer schema without protobuf.
find_program(FLATC flatc NO_CMAKE_FIND_ROOT_PATH REQUIRED)

set(flatbuffer_schemas ops.fbs options.fbs tflite.fbs)
list(TRANSFORM flatbuffer_schemas REPLACE "(.*)\\.fbs" "${CMAKE_CURRENT_BINARY_DIR}/\\1_generated.h"
     OUTPUT_VARIABLE flatbuffer_headers)
add_custom_command(
  OUTPUT ${flatbuffer_headers}
  COMMAND ${FLATC} --cpp --scoped-enums --reflect-names --no-warnings
          -o ${CMAKE_CURRENT_BINARY_DIR} ${flatbuffer_schemas}
  DEPENDS ${flatbuffer_schemas}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_library(pare_flatbuffers INTERFACE ${flatbuffer_headers})
target_include_directories(pare_flatbuffers SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
target_link_libraries(pare_flatbuffers INTERFACE pare_flatbuffers_headers)
# Only parsing numbers from text needs the compiled library, and Pare never does that.
target_compile_definitions(pare_flatbuffers INTERFACE FLATBUFFERS_LOCALE_INDEPENDENT=0)
# The reader asks the verifier where the flatbuffer ends, to find what follows it.
target_compile_definitions(pare_flatbuffers INTERFACE FLATBUFFERS_TRACK_VERIFIER_BUFFER_SIZE)

if(PARE_RUNTIME_ONLY)
  return()
endif()

add_custom_command(
  OUTPUT metadata_generated.h
  COMMAND ${FLATC} --cpp --scoped-enums --gen-object-api --reflect-types --no-warnings
          -o ${CMAKE_CURRENT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/metadata.fbs
  DEPENDS metadata.fbs)
add_library(pare_metadata_schema INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/metadata_generated.h)

find_package(Protobuf REQUIRED)
set(protos graph.proto meta_graph.proto checkpoint.proto)
list(TRANSFORM protos REPLACE "(.*)\\.proto" "${CMAKE_CURRENT_BINARY_DIR}/\\1.pb.cc"
     OUTPUT_VARIABLE proto_sources)
list(TRANSFORM protos PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
add_custom_command(
  OUTPUT ${proto_sources}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${PROJECT_BINARY_DIR} ${protos}
  DEPENDS ${protos})
add_library(pare_protos STATIC ${proto_sources})
target_include_directories(pare_protos SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
target_link_libraries(pare_protos PUBLIC protobuf::libprotobuf)
target_compile_options(pare_protos PRIVATE -O1 -w)
