# `cpack -G DEB`, in the build folder, makes one package of all that `cmake --install` gives.

install(FILES LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Pare maintainers")
set(CPACK_PACKAGE_DESCRIPTION "The command-line tool, the runtime library and its headers, and the\nHexagon DSP library with its emulator.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# It runs the DSP library where there is no DSP.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS qemu-user)
include(CPack)
