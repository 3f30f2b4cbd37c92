include(dsp/toolchain.cmake)

pare_module(pare_hexagon
  SOURCES device_library.cc dsp_files.cc dsp_session.cc hexagon_delegate.cc
          lowering/elementwise.cc lowering/layers.cc lowering/matrix.cc lowering/movement.cc
          lowering/nodes.cc lowering/pooling.cc lowering/program.cc lowering/rows.cc
          lowering/sparse_matrix.cc lowering/sweeps.cc
  LINKS pare_interpreter ${CMAKE_DL_LIBS}
  HEADERS_FROM pare_model)

if(PARE_HEXAGON_CLANG AND PARE_HEXAGON_LLD)
  set(has_skels true)
else()
  set(has_skels false)
endif()
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(dsp_files.cc PROPERTIES
  COMPILE_DEFINITIONS "PARE_BIN_TO_LIB=\"${bin_to_lib}\";PARE_HAS_SKELS=${has_skels}")
if(NOT has_skels)
  message(STATUS "Without clang and lld, --backend hexagon will have no DSP library")
  return()
endif()

# dsp_files.cc looks for this folder, and for the installed one.
set(folder ${PROJECT_BINARY_DIR}/lib/pare/hexagon)

set(binaries ${folder}/launcher.elf)
pare_hexagon_binary(${binaries} v60
  SOURCES ${CMAKE_CURRENT_SOURCE_DIR}/emulator/launcher.cc
  LINK -static -e _start)
foreach(architecture v60 v62 v65 v66)
  pare_hexagon_skel(binaries ${folder} ${architecture})
endforeach()
add_custom_target(pare_skels ALL DEPENDS ${binaries})

add_library(pare_fastrpc_emulator MODULE
  emulator/emulator.cc emulator/guest_process.cc emulator/shared_heap.cc)
target_link_libraries(pare_fastrpc_emulator PRIVATE pare_base Threads::Threads ${CMAKE_DL_LIBS})
# It only waits and copies, so compiling it quickly matters more.
target_compile_options(pare_fastrpc_emulator PRIVATE -O0)
set_target_properties(pare_fastrpc_emulator PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

# An interface library hands these on to whatever links the delegate, without delaying its objects.
add_library(pare_hexagon_files INTERFACE)
add_dependencies(pare_hexagon_files pare_skels pare_fastrpc_emulator)
target_link_libraries(pare_hexagon INTERFACE $<BUILD_INTERFACE:pare_hexagon_files>)

install(PROGRAMS ${binaries} DESTINATION ${CMAKE_INSTALL_LIBDIR}/pare/hexagon)
install(TARGETS pare_fastrpc_emulator LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/pare/hexagon)
