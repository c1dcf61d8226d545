# No package holds the small libraries built for Windows, so they are compiled here, from the
# distribution's source packages. `scripts/setup windows` unpacks those.

set(SOURCE_PACKAGES "${PROJECT_SOURCE_DIR}/.deps/library-sources")
if(NOT EXISTS "${SOURCE_PACKAGES}/lz4")
  message(FATAL_ERROR "the libraries' sources were not found: run `scripts/setup windows`")
endif()

# Users of a library see copies of its public headers alone: lz4's folder has an xxhash.h too.
function(add_library_from_source name)
  cmake_parse_arguments(LIBRARY "" "HEADER_FOLDER" "SOURCES;HEADERS" ${ARGN})
  set(include "${PROJECT_BINARY_DIR}/libraries/${name}")
  list(TRANSFORM LIBRARY_SOURCES PREPEND "${SOURCE_PACKAGES}/${name}/")
  list(TRANSFORM LIBRARY_HEADERS PREPEND "${SOURCE_PACKAGES}/${name}/")
  file(GLOB sources ${LIBRARY_SOURCES})
  file(GLOB headers ${LIBRARY_HEADERS})
  file(COPY ${headers} DESTINATION "${include}/${LIBRARY_HEADER_FOLDER}")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES COMPILE_OPTIONS -w C_EXTENSIONS ON)
  target_include_directories(${name} SYSTEM PUBLIC "${include}")
  add_library(deps::${name} ALIAS ${name})
endfunction()

add_library_from_source(lz4 SOURCES lib/lz4.c HEADERS lib/lz4.h)
add_library_from_source(xxhash SOURCES xxhash.c HEADERS xxhash.h)
add_library_from_source(yajl
  SOURCES src/yajl_alloc.c src/yajl_buf.c src/yajl_encode.c src/yajl_gen.c src/yajl_lex.c
    src/yajl_parser.c src/yajl_tree.c src/yajl.c
  HEADERS src/api/*.h HEADER_FOLDER yajl)

add_library_from_source(libyaml SOURCES src/api.c src/loader.c src/parser.c src/reader.c src/scanner.c
  HEADERS include/yaml.h)
target_compile_definitions(libyaml PUBLIC YAML_DECLARE_STATIC PRIVATE YAML_VERSION_MAJOR=0
  YAML_VERSION_MINOR=2 YAML_VERSION_PATCH=0 YAML_VERSION_STRING="0.2")
add_library(deps::yaml ALIAS libyaml)

if(INFERSPY_TESTS)
  add_library_from_source(cmocka SOURCES src/cmocka.c HEADERS include/cmocka.h)
  target_include_directories(cmocka PRIVATE "${SOURCE_PACKAGES}/cmocka/include")
  target_compile_definitions(cmocka PRIVATE HAVE_MALLOC_H HAVE_INTTYPES_H HAVE_SIGNAL_H
    HAVE_STRINGS_H HAVE_IO_H HAVE_SNPRINTF HAVE_VSNPRINTF HAVE_GCC_THREAD_LOCAL_STORAGE)
endif()
