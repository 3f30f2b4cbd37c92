if(NOT TARGET pare_skels)
  message(FATAL_ERROR "The tests need clang and lld for the DSP. Install them, or set PARE_TESTS=OFF")
endif()

# qemu forgives misaligned loads, and a DSP does not. In this build of the skel they trap.
set(strict_folder ${CMAKE_CURRENT_BINARY_DIR}/strict)
pare_hexagon_skel(strict_skel ${strict_folder} v66 -fsanitize=alignment -fsanitize-trap=alignment)
add_custom_target(pare_strict_skel DEPENDS ${strict_skel})

pare_suite(hexagon
  SOURCES kernels_test.cc plan_check_test.cc random_case.cc)
add_dependencies(hexagon_tests pare_strict_skel)
set_source_files_properties(random_case.cc PROPERTIES COMPILE_DEFINITIONS
  "PARE_SKELS=\"$<TARGET_FILE_DIR:pare_fastrpc_emulator>\";PARE_STRICT_SKELS=\"${strict_folder}\"")

# For the command-line tests.
add_library(cdsprpc MODULE mock_device.cc)
target_include_directories(cdsprpc PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cdsprpc PRIVATE ${CMAKE_DL_LIBS})
