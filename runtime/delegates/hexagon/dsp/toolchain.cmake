# Builds code for the DSP with stock clang and lld, whatever compiler the host's code uses.

function(pare_targets_hexagon result compiler)
  execute_process(COMMAND ${compiler} --print-targets OUTPUT_VARIABLE targets ERROR_QUIET)
  if(NOT targets MATCHES "hexagon")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

set(clang_names clang++)
set(lld_names ld.lld)
foreach(version RANGE 14 21)
  list(APPEND clang_names clang++-${version})
  list(APPEND lld_names ld.lld-${version})
endforeach()
find_program(PARE_HEXAGON_CLANG NAMES ${clang_names} VALIDATOR pare_targets_hexagon
             NO_CMAKE_FIND_ROOT_PATH DOC "A clang++ that can target Hexagon")
find_program(PARE_HEXAGON_LLD NAMES ${lld_names} NO_CMAKE_FIND_ROOT_PATH DOC "ld.lld, for Hexagon")

# Compiles SOURCES for one architecture, such as v66, and links them into `output`.
function(pare_hexagon_binary output architecture)
  cmake_parse_arguments(PARSE_ARGV 2 binary "" "" "SOURCES;COMPILE;LINK")
  set(flags
    --target=hexagon-unknown-none-elf -m${architecture} -std=c++20 -O2 -G0 -ffreestanding
    -nostdlibinc -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-short-enums
    -fno-strict-aliasing -fno-stack-protector -fvisibility=hidden -ffunction-sections
    -Wall -Wextra -Wno-missing-field-initializers -I${PROJECT_SOURCE_DIR})
  if(PARE_WERROR)
    list(APPEND flags -Werror)
  endif()
  get_filename_component(name ${output} NAME_WE)
  get_filename_component(output_folder ${output} DIRECTORY)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/${name})
  foreach(source IN LISTS binary_SOURCES
                    ITEMS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compiler_support.cc)
    get_filename_component(stem ${source} NAME_WE)
    set(object ${folder}/${stem}.o)
    add_custom_command(OUTPUT ${object}
      COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
      COMMAND ${PARE_HEXAGON_CLANG} ${flags} ${binary_COMPILE} -MD -MF ${object}.d
              -c ${source} -o ${object}
      DEPENDS ${source} DEPFILE ${object}.d VERBATIM
      COMMENT "Building Hexagon object ${name}/${stem}.o")
    list(APPEND objects ${object})
  endforeach()
  add_custom_command(OUTPUT ${output}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${output_folder}
    COMMAND ${PARE_HEXAGON_LLD} --gc-sections ${binary_LINK} ${objects}
            -o ${output}
    DEPENDS ${objects} VERBATIM
    COMMENT "Linking Hexagon binary ${name}")
endfunction()

# Builds the skel for one architecture in `folder`, and appends its path to the list `paths`.
# Further arguments go to the compiler.
function(pare_hexagon_skel paths folder architecture)
  set(name libpare_${architecture}_skel.so)
  set(sources abi_version.cc check.cc elementwise.cc layers.cc movement.cc pooling.cc rows.cc
              skel.cc sparse.cc)
  list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/)
  pare_hexagon_binary(${folder}/${name} ${architecture}
    SOURCES ${sources}
    # Vectors stay in registers only where all that handles them is inlined.
    COMPILE -fPIC -mhvx=${architecture} -mhvx-length=128b -mllvm -inline-threshold=5000 ${ARGN}
    # The DSP's loader takes two segments that start on pages, and only the older hash table.
    LINK -shared -Bsymbolic -z defs --hash-style=sysv -z max-page-size=4096
         -z separate-loadable-segments -z norelro --no-rosegment -soname ${name})
  set(${paths} ${${paths}} ${folder}/${name} PARENT_SCOPE)
endfunction()
