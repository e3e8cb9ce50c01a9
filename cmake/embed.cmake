# pmcprof_embed(TARGET SYMBOL FILE...) adds `const char SYMBOL[]` to TARGET: the files one after
# the other, and a NUL. JavaScript modules (.mjs) lose their imports and exports and become one
# script, so list each after those it imports. The build runs this same file as a script to write
# the C source.
if(NOT CMAKE_SCRIPT_MODE_FILE)
  function(pmcprof_embed target symbol)
    set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded/${symbol}.c)
    add_custom_command(
      OUTPUT ${source}
      COMMAND ${CMAKE_COMMAND} -DSYMBOL=${symbol} -DOUTPUT=${source} "-DFILES=${ARGN}"
              -P ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      DEPENDS ${ARGN} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
      COMMENT "Embedding ${symbol}"
      VERBATIM)
    target_sources(${target} PRIVATE ${source})
  endfunction()
  return()
endif()

set(joined "")
foreach(path IN LISTS FILES)
  file(READ ${path} text)
  if(path MATCHES "\\.mjs$")
    string(REGEX REPLACE "\nimport [^;]*;" "" text "\n${text}")
    string(REPLACE "\nexport " "\n" text "${text}")
  endif()
  string(APPEND joined "${text}")
endforeach()

string(HEX "${joined}" bytes)
string(REPEAT ".." 32 line)
string(REGEX REPLACE "${line}" "\\0\"\n\"" bytes "${bytes}")
string(REGEX REPLACE "[0-9a-f][0-9a-f]" "\\\\x\\0" bytes "${bytes}")
file(WRITE ${OUTPUT} "extern const char ${SYMBOL}[];\nconst char ${SYMBOL}[] =\n\"${bytes}\";\n")
