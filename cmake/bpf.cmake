# The BPF program that reads Python frames. It needs clang to build it and libbpf to load it.
find_program(PMCPROF_BPF_COMPILER clang)
if(NOT PMCPROF_BPF_COMPILER)
  set(PMCPROF_WITH_BPF OFF)
endif()
pmcprof_dependency(bpf HEADER bpf/libbpf_version.h LIBRARIES bpf PACKAGE "libbpf-dev with clang"
                   OPTIONAL "Python frames from perf events")

# Adds it to TARGET, whose bpf_reader.c includes the object file as data.
function(pmcprof_add_bpf_program target)
  target_link_libraries(${target} PUBLIC dep_bpf dep_elfutils dep_zlib)
  get_target_property(definitions dep_bpf INTERFACE_COMPILE_DEFINITIONS)
  if(NOT "HAVE_BPF=1" IN_LIST definitions)
    return()
  endif()

  set(folder ${PROJECT_SOURCE_DIR}/profiler/resolve/python)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/reader.bpf.o)
  # -g gives the type information that libbpf reads the maps from.
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${PMCPROF_BPF_COMPILER} -target bpfel -O2 -g -Wall -ffreestanding -fno-stack-protector
            -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=.
            -I${PROJECT_SOURCE_DIR} -idirafter ${BPF_INCLUDE_DIR}
            -idirafter ${BPF_INCLUDE_DIR}/${CMAKE_LIBRARY_ARCHITECTURE}
            -c ${folder}/reader.bpf.c -o ${object}
    DEPENDS ${folder}/reader.bpf.c ${folder}/walk.h ${folder}/messages.h ${folder}/layout.h
    COMMENT "Building the BPF program"
    VERBATIM)
  set_source_files_properties(${folder}/bpf_reader.c PROPERTIES OBJECT_DEPENDS ${object}
                              COMPILE_DEFINITIONS PYTHON_BPF_OBJECT="${object}")
endfunction()
