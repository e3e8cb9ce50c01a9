find_package(Threads REQUIRED)

if(PMCPROF_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

# Defines the target dep_NAME. A missing OPTIONAL one is empty, and its HAVE_NAME macro is 0.
function(pmcprof_dependency name)
  cmake_parse_arguments(arg "" "HEADER;PACKAGE;OPTIONAL" "LIBRARIES" ${ARGN})
  string(TOUPPER ${name} upper)
  add_library(dep_${name} INTERFACE)
  if(arg_OPTIONAL)
    option(PMCPROF_WITH_${upper} "Use ${arg_PACKAGE} for ${arg_OPTIONAL}" ON)
  endif()

  find_path(${upper}_INCLUDE_DIR ${arg_HEADER})
  set(libraries "")
  foreach(library IN LISTS arg_LIBRARIES)
    find_library(${library}_LIBRARY ${library})
    list(APPEND libraries ${${library}_LIBRARY})
  endforeach()

  if(NOT "${${upper}_INCLUDE_DIR};${libraries}" MATCHES "NOTFOUND"
     AND (NOT arg_OPTIONAL OR PMCPROF_WITH_${upper}))
    target_include_directories(dep_${name} SYSTEM INTERFACE ${${upper}_INCLUDE_DIR})
    target_link_libraries(dep_${name} INTERFACE ${libraries})
    target_compile_definitions(dep_${name} INTERFACE HAVE_${upper}=1)
  elseif(arg_OPTIONAL)
    message(STATUS "Building without ${arg_OPTIONAL}: ${arg_PACKAGE} would add it")
    target_compile_definitions(dep_${name} INTERFACE HAVE_${upper}=0)
  else()
    message(FATAL_ERROR "${arg_HEADER} or its library is missing: install ${arg_PACKAGE}")
  endif()
endfunction()

set(elfutils_libraries dw elf)
if(PMCPROF_STATIC)
  list(APPEND elfutils_libraries z lzma bz2 zstd)
endif()

pmcprof_dependency(elfutils HEADER elfutils/libdw.h LIBRARIES ${elfutils_libraries}
                   PACKAGE "libdw-dev and libelf-dev")
pmcprof_dependency(zlib HEADER zlib.h LIBRARIES z PACKAGE zlib1g-dev)
pmcprof_dependency(iberty HEADER libiberty/demangle.h LIBRARIES iberty PACKAGE libiberty-dev)
pmcprof_dependency(pfm HEADER perfmon/pfmlib_perf_event.h LIBRARIES pfm PACKAGE libpfm4-dev
                   OPTIONAL "model-specific event names")
pmcprof_dependency(zstd HEADER zstd.h LIBRARIES zstd PACKAGE libzstd-dev
                   OPTIONAL "zstd in perf.data and debug sections")
pmcprof_dependency(lzma HEADER lzma.h LIBRARIES lzma PACKAGE liblzma-dev OPTIONAL "MiniDebugInfo")
pmcprof_dependency(deflate HEADER libdeflate.h LIBRARIES deflate PACKAGE libdeflate-dev
                   OPTIONAL "fast inflation of recordings and debug sections")
pmcprof_dependency(isal HEADER isa-l/igzip_lib.h LIBRARIES isal PACKAGE libisal-dev
                   OPTIONAL "fast inflation of large debug sections")
pmcprof_dependency(capstone HEADER capstone/capstone.h LIBRARIES capstone PACKAGE libcapstone-dev
                   OPTIONAL "annotate --asm")
pmcprof_dependency(ncurses HEADER curses.h LIBRARIES ncursesw tinfo PACKAGE libncurses-dev
                   OPTIONAL "the live screen of top")

# libcurl is loaded when it is needed, which a static program cannot do.
if(PMCPROF_STATIC)
  set(PMCPROF_WITH_CURL OFF CACHE BOOL "A static program cannot load libcurl" FORCE)
endif()
pmcprof_dependency(curl HEADER curl/urlapi.h PACKAGE libcurl4-openssl-dev
                   OPTIONAL "push and record --push")
target_link_libraries(dep_curl INTERFACE ${CMAKE_DL_LIBS})
