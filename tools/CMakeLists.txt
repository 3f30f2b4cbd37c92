find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(spdlog REQUIRED)
find_package(tomlplusplus REQUIRED)

file(GLOB report_sources CONFIGURE_DEPENDS html/*.cc report/*.cc search/*.cc verify/*.cc)
pare_module(pare_report
  SOURCES ${report_sources}
  LINKS pare_backends pare_data pare_pipeline pare_pruning pare_quantizer
        nlohmann_json::nlohmann_json)
target_precompile_headers(pare_report PRIVATE
  <filesystem> <nlohmann/json.hpp> ${PROJECT_SOURCE_DIR}/runtime/interpreter/interpreter.h)

pare_module(pare_flags
  SOURCES commands/command.cc commands/model_output.cc commands/output_files.cc
  LINKS pare_files CLI11::CLI11)
target_compile_definitions(pare_flags PRIVATE PARE_VERSION="${PROJECT_VERSION}")
target_compile_options(pare_flags PRIVATE -O0)

file(GLOB command_sources CONFIGURE_DEPENDS commands/*.cc)
list(FILTER command_sources EXCLUDE REGEX "/(command|model_output|output_files)\\.cc$")
pare_module(pare_commands
  SOURCES ${command_sources}
  LINKS pare_flags pare_report tomlplusplus::tomlplusplus
  HEADERS_FROM pare_report)
# Flags and printing are not worth the compile time that optimizing them takes.
target_compile_options(pare_report PRIVATE -Og)
target_compile_options(pare_commands PRIVATE -Og)
file(GLOB comparing_sources CONFIGURE_DEPENDS verify/*.cc)
set_source_files_properties(${comparing_sources} PROPERTIES COMPILE_OPTIONS -O1)

add_executable(pare main.cc)
target_link_libraries(pare PRIVATE pare_commands spdlog::spdlog)
target_compile_options(pare PRIVATE -O0)

add_executable(pare_ops_page ops_page.cc)
target_link_libraries(pare_ops_page PRIVATE pare_keras pare_lowering)
target_compile_options(pare_ops_page PRIVATE -O0)
set_target_properties(pare pare_ops_page PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

install(TARGETS pare)
install(FILES completion.bash RENAME pare
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
