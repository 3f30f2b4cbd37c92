# `cpack -G DEB`, in the build folder, makes one package of all that `cmake --install` gives.

# All that is installed, without the tests.
add_custom_target(pare_product)
foreach(target pare pare_runtime pare_delegate pare_mpi pare_jni pare_jar)
  if(TARGET ${target})
    add_dependencies(pare_product ${target})
  endif()
endforeach()

install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Pare maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The command-line tool, the runtime library and its headers, the\ndelegate for LiteRT, and the Hexagon DSP library with its emulator.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# It runs the DSP library where there is no DSP.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS qemu-user)
include(CPack)
