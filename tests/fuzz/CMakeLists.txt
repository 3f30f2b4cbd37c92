# The recipes' parsers are compiled again here, so that fuzzing need not build all commands.
find_package(tomlplusplus REQUIRED)
pare_module(pare_fuzz_targets
  SOURCES app_targets.cc data_targets.cc keras_targets.cc model_targets.cc
          ${PROJECT_SOURCE_DIR}/tools/commands/recipe_file.cc
          ${PROJECT_SOURCE_DIR}/quantizer/node_recipe.cc
  LINKS pare_backends pare_data pare_pipeline pare_tflite tomlplusplus::tomlplusplus)

pare_suite(mutation
  SOURCES mutation_test.cc
  LINKS pare_fuzz_targets)

# Compiled in every build, so that it stays sound. Only scripts/fuzz.sh links it.
add_library(pare_fuzz_entry OBJECT fuzzer.cc)
target_link_libraries(pare_fuzz_entry PUBLIC pare_fuzz_targets)
if(PARE_SANITIZERS MATCHES fuzzer)
  add_executable(pare_fuzzer)
  target_link_libraries(pare_fuzzer PRIVATE pare_fuzz_entry)
  target_link_options(pare_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
