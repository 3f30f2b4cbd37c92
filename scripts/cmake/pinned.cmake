# XNNPACK and what it needs, from Debian 13's source packages, so that every system has one version.
# They are built apart from Pare, and linked statically and hidden: an app may have its own XNNPACK.
include(ExternalProject)

set(PARE_ARCHIVES ${PROJECT_BINARY_DIR}/archives CACHE PATH
    "Where the source packages' archives are kept. Those that are there are not downloaded")
set(PARE_PINNED ${PROJECT_BINARY_DIR}/pinned CACHE PATH
    "Where they are built. Builds for one CPU can share it")

# From the first of apt's Debian mirrors that has it, and through apt's proxy.
function(pare_download pool_folder archive hash)
  execute_process(COMMAND apt-get indextargets --no-release-info --format "$(REPO_URI)"
                  OUTPUT_VARIABLE mirrors ERROR_QUIET)
  string(REGEX MATCHALL "[^\n]*debian[^\n]*" mirrors "${mirrors}")
  list(FILTER mirrors EXCLUDE REGEX security)
  list(REMOVE_DUPLICATES mirrors)
  file(MAKE_DIRECTORY ${PARE_ARCHIVES})
  foreach(mirror IN LISTS mirrors)
    execute_process(
      COMMAND /usr/lib/apt/apt-helper -o Acquire::Retries=3 download-file
              ${mirror}${pool_folder}/${archive} ${PARE_ARCHIVES}/${archive} SHA256:${hash}
      RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE cause)
    if(status EQUAL 0)
      return()
    endif()
    file(REMOVE ${PARE_ARCHIVES}/${archive})
  endforeach()
  message(FATAL_ERROR "apt could not download ${archive}. Get it from ${pool_folder} on a Debian "
                      "mirror, and set PARE_ARCHIVES to the folder that you put it in.\n${cause}")
endfunction()

# Unpacks a source package, and sets <name>_source to its folder.
function(pare_pinned_source name version hash)
  set(archive ${name}_${version}.orig.tar.xz)
  set(folder ${PARE_PINNED}/sources/${name}_${version})
  if(NOT EXISTS ${folder}.unpacked)
    if(NOT EXISTS ${PARE_ARCHIVES}/${archive})
      string(SUBSTRING ${name} 0 1 letter)
      pare_download(pool/main/${letter}/${name} ${archive} ${hash})
    endif()
    file(SHA256 ${PARE_ARCHIVES}/${archive} found)
    if(NOT found STREQUAL hash)
      message(FATAL_ERROR "${PARE_ARCHIVES}/${archive} is damaged. Remove it, and configure again")
    endif()
    file(REMOVE_RECURSE ${PARE_PINNED}/${name})  # the build of another version
    file(ARCHIVE_EXTRACT INPUT ${PARE_ARCHIVES}/${archive} DESTINATION ${folder})
    file(TOUCH ${folder}.unpacked)
  endif()
  # XNNPACK's archive alone has no folder at its top.
  if(EXISTS ${folder}/${name}-${version})
    set(folder ${folder}/${name}-${version})
  endif()
  set(${name}_source ${folder} PARENT_SCOPE)
endfunction()

set(pinned_settings
  -DCMAKE_BUILD_TYPE=Release -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DBUILD_SHARED_LIBS=OFF
  -DCMAKE_C_VISIBILITY_PRESET=hidden -DCMAKE_CXX_VISIBILITY_PRESET=hidden
  -DCMAKE_POLICY_DEFAULT_CMP0063=NEW -DCMAKE_C_FLAGS=-w -DCMAKE_CXX_FLAGS=-w)
if(CMAKE_CROSSCOMPILING)
  foreach(name CMAKE_TOOLCHAIN_FILE CMAKE_SYSTEM_NAME CMAKE_SYSTEM_PROCESSOR CMAKE_SYSROOT
               ANDROID_ABI ANDROID_PLATFORM)
    if(${name})
      list(APPEND pinned_settings -D${name}=${${name}})
    endif()
  endforeach()
endif()
# g++ 12 spills a register in XNNPACK's inner loop, which then runs at 0.4 of its speed.
find_program(PARE_CLANG clang NO_CMAKE_FIND_ROOT_PATH DOC "Builds XNNPACK")
if(PARE_CLANG AND NOT (CMAKE_CROSSCOMPILING AND CMAKE_TOOLCHAIN_FILE))
  list(APPEND pinned_settings -DCMAKE_C_COMPILER=${PARE_CLANG} -DCMAKE_CXX_COMPILER=${PARE_CLANG}++)
  if(CMAKE_CROSSCOMPILING)
    execute_process(COMMAND ${CMAKE_CXX_COMPILER} -dumpmachine
                    OUTPUT_VARIABLE machine OUTPUT_STRIP_TRAILING_WHITESPACE)
    foreach(language C CXX ASM)
      list(APPEND pinned_settings -DCMAKE_${language}_COMPILER_TARGET=${machine})
    endforeach()
  endif()
else()
  enable_language(C)
  list(APPEND pinned_settings -DCMAKE_C_COMPILER=${CMAKE_C_COMPILER}
       -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER})
endif()

# Makes the target pare_pinned_<name>. ARCHIVES are the libraries that its build gives.
function(pare_pinned_library name)
  cmake_parse_arguments(PARSE_ARGV 1 library "" "" "ARCHIVES;SETTINGS")
  set(folder ${PARE_PINNED}/${name})
  list(TRANSFORM library_ARCHIVES PREPEND ${folder}/)
  ExternalProject_Add(pare_${name}_build
    SOURCE_DIR ${${name}_source} BINARY_DIR ${folder} PREFIX ${PROJECT_BINARY_DIR}/stamps
    CMAKE_ARGS ${pinned_settings} ${library_SETTINGS} --no-warn-unused-cli
    INSTALL_COMMAND "" BUILD_BYPRODUCTS ${library_ARCHIVES} EXCLUDE_FROM_ALL ON
    LOG_CONFIGURE ON LOG_BUILD ON LOG_OUTPUT_ON_FAILURE ON)
  add_library(pare_pinned_${name} INTERFACE)
  add_dependencies(pare_pinned_${name} pare_${name}_build)
  target_include_directories(pare_pinned_${name} SYSTEM INTERFACE ${${name}_source}/include)
  target_link_libraries(pare_pinned_${name} INTERFACE ${library_ARCHIVES} Threads::Threads)
endfunction()

pare_pinned_source(fxdiv 0.0~git20200417.b408327
  7953482badaf4cb34026c3487c257b8e4ab2df061c019bd6fabbbc12ad52c44b)
pare_pinned_source(pthreadpool 0.0~git20240616.560c60d
  4cc3cbd933b28131d2a34edc54f76af9fb41bc490af5eae1a5bd3cd07ea90708)
pare_pinned_library(pthreadpool
  ARCHIVES libpthreadpool.a
  SETTINGS -DFXDIV_SOURCE_DIR=${fxdiv_source} -DPTHREADPOOL_BUILD_TESTS=OFF
           -DPTHREADPOOL_BUILD_BENCHMARKS=OFF)

if(PARE_XNNPACK)
  pare_pinned_source(cpuinfo 0.0~git20250327.39ea79a
    2a10028948f7f0663c56cc34405484391ee3d7ccdf09fe51d73897937b99d9d4)
  pare_pinned_source(xnnpack 0.0~git20241108.4ea82e5
    90bde2caef0f880f627bab0dc805a86c4b8070cd98e3243db3046ab3f3be1a99)
  pare_pinned_library(xnnpack
    ARCHIVES libXNNPACK.a libmicrokernels-prod.a cpuinfo/libcpuinfo.a
    SETTINGS -DFXDIV_SOURCE_DIR=${fxdiv_source} -DPTHREADPOOL_SOURCE_DIR=${pthreadpool_source}
             -DCPUINFO_SOURCE_DIR=${cpuinfo_source} -DCPUINFO_LOG_LEVEL=none
             -DXNNPACK_BUILD_TESTS=OFF -DXNNPACK_BUILD_BENCHMARKS=OFF
             -DXNNPACK_BUILD_ALL_MICROKERNELS=OFF -DXNNPACK_ENABLE_KLEIDIAI=OFF)
  target_link_libraries(pare_pinned_xnnpack INTERFACE pare_pinned_pthreadpool)
endif()
