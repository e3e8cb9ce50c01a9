cmake_minimum_required(VERSION 3.18)
project(pmcprof VERSION 1.1.0 DESCRIPTION "Sampling profiler for Linux" LANGUAGES C)

option(PMCPROF_WERROR "Treat compiler warnings as errors" OFF)
option(PMCPROF_STATIC "Link one static program, to copy to a board" OFF)
option(PMCPROF_FUZZ "Link the fuzz targets with libFuzzer (needs clang)" OFF)
option(PMCPROF_TESTS "Build the tests where cmocka is installed" ON)
set(PMCPROF_SANITIZE "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/compiler.cmake)
include(cmake/dependencies.cmake)
include(cmake/bpf.cmake)
include(cmake/embed.cmake)
include(cmake/layers.cmake)

# Dependencies point one way; tests/CMakeLists.txt links each layer alone to keep it so.
pmcprof_layer(notice DIRECTORIES notice)
pmcprof_layer(os DIRECTORIES os USES Threads::Threads)
pmcprof_layer(ringbuf DIRECTORIES ringbuf USES Threads::Threads)
pmcprof_layer(symbolize DIRECTORIES symbolize
              USES pmc_notice pmc_os dep_elfutils dep_iberty dep_zlib dep_deflate dep_isal dep_lzma
                   dep_zstd Threads::Threads ${CMAKE_DL_LIBS})
target_compile_definitions(pmc_symbolize PRIVATE PMCPROF_STATIC=$<BOOL:${PMCPROF_STATIC}>)
pmcprof_layer(event DIRECTORIES profiler/event profiler/perf profiler/target profiler/count
              profiler/doctor profiler/lib profiler/source/rings profiler/source/groups USES pmc_notice pmc_os pmc_ringbuf dep_pfm m)
target_compile_definitions(pmc_event PRIVATE PMCPROF_STATIC=$<BOOL:${PMCPROF_STATIC}>)
pmcprof_layer(model DIRECTORIES profiler/model profiler/analysis USES pmc_notice m)
pmcprof_layer(format DIRECTORIES profiler/format USES pmc_model dep_zlib dep_deflate)
pmcprof_layer(output DIRECTORIES profiler/output USES pmc_model dep_zlib)
pmcprof_layer(record DIRECTORIES profiler/source/perf_data profiler/source/proc profiler/source/timer
              profiler/source/waits
              profiler/resolve profiler/capture profiler/continuous
              USES pmc_event pmc_ringbuf pmc_symbolize pmc_model pmc_format dep_zstd)
pmcprof_add_bpf_program(pmc_record)
pmcprof_layer(selftest DIRECTORIES profiler/selftest USES pmc_record m)
pmcprof_layer(push DIRECTORIES profiler/push USES pmc_record pmc_output dep_curl)
pmcprof_layer(annotate DIRECTORIES profiler/annotate USES pmc_record pmc_output dep_capstone)

set(viewer_modules profile spans selection search lines tracks boxes chart words page axis flame
                   timeline lanes table details header address main)
list(TRANSFORM viewer_modules REPLACE ".+" "profiler/output/viewer/\\0.mjs")
pmcprof_embed(pmc_output viewer_script ${viewer_modules})
pmcprof_embed(pmc_output flame_graph_script profiler/output/viewer/search.mjs
              profiler/output/flame_graph.mjs)
pmcprof_embed(pmc_output flame_graph_style profiler/output/flame_graph.css)
pmcprof_embed(pmc_output viewer_style profiler/output/viewer/style.css)
pmcprof_embed(pmc_output viewer_body profiler/output/viewer/body.html)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS profiler/cli/*.c)
add_executable(pmcprof ${cli_sources})
if(PMCPROF_SANITIZE MATCHES address)
  target_compile_definitions(pmcprof PRIVATE PMCPROF_ASAN)
endif()
target_link_libraries(pmcprof PRIVATE pmc_record pmc_output pmc_annotate pmc_push pmc_selftest dep_ncurses)
if(PMCPROF_STATIC)
  target_link_options(pmcprof PRIVATE -static)
endif()

add_executable(wordcount EXCLUDE_FROM_ALL examples/wordcount.c)

# The public library. Its entry points draw in only what they need of the event layer.
if(NOT PMCPROF_STATIC AND NOT PMCPROF_FUZZ)
  set(exports ${PROJECT_SOURCE_DIR}/profiler/lib/library.map)
  add_library(libpmcprof SHARED profiler/lib/library.c)
  target_link_libraries(libpmcprof PRIVATE pmc_event)
  target_link_options(libpmcprof PRIVATE -Wl,--version-script=${exports})
  set_target_properties(libpmcprof PROPERTIES OUTPUT_NAME pmcprof VERSION ${PROJECT_VERSION}
                        SOVERSION 1 LINK_DEPENDS ${exports})
endif()

include(cmake/install.cmake)

if(PMCPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
