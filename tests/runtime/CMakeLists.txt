pare_suite(runtime
  SOURCES base_test.cc interpreter_test.cc delegates/xnnpack_test.cc
  LINKS pare_tflite)

# Links the runtime alone, and counts its allocations.
add_executable(embedded_runtime embedded_runtime.cc)
target_link_libraries(embedded_runtime PRIVATE pare_backends)
file(GLOB embedded_models ${PROJECT_SOURCE_DIR}/testdata/recorded/*/model.tflite)
list(FILTER embedded_models EXCLUDE REGEX tflite_lstm)  # its loop's shapes depend on the data
add_test(NAME runtime_runs_without_allocating COMMAND embedded_runtime ${embedded_models})
add_test(NAME runtime_links_no_protobuf
         COMMAND sh -c "nm $0 > $0.symbols && ! grep -E 'protobuf|spdlog' $0.symbols"
                 $<TARGET_FILE:embedded_runtime>)

add_subdirectory(api)
add_subdirectory(delegates/hexagon)
add_subdirectory(delegates/opencl)
add_subdirectory(delegates/simd)
