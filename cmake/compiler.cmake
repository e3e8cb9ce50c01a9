set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 PMCPROF_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wno-format-nonliteral -Wvla
                    -Wstrict-prototypes -Wmissing-prototypes -ffunction-sections -fdata-sections)
add_link_options(-Wl,--gc-sections)

if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
  # Messages go into fixed buffers and may be cut by design.
  add_compile_options(-Wno-format-truncation)
endif()
if(PMCPROF_WERROR)
  add_compile_options(-Werror)
endif()
if(PMCPROF_SANITIZE)
  add_compile_options(-fsanitize=${PMCPROF_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PMCPROF_SANITIZE})
endif()
if(PMCPROF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
