# Writes OUTPUT, a C++ file whose kernel_source() gives the text of the files in SOURCES.
foreach(source IN LISTS SOURCES)
  file(READ ${source} part)
  get_filename_component(name ${source} NAME)
  string(APPEND text "#line 1 \"${name}\"\n${part}")
endforeach()
file(WRITE ${OUTPUT}
     "namespace pare::opencl {\nconst char* kernel_source() { return R\"cl(${text})cl\"; }\n}\n")
