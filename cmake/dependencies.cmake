# The small libraries are linked statically, so that the program runs in a slim container.

if(WIN32)
  # A DLL is imported only if it is called. pdh.dll is loaded at run time, so it is not here.
  set(OS_LIBRARIES advapi32 shell32 psapi iphlpapi ntdll ws2_32)
  include(cmake/library_sources.cmake)
  return()
endif()

find_package(Threads REQUIRED)
set(OS_LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})

function(find_dependency_library name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY NAMES ${ARGN})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} was not found: run `make setup`, or install ${package}")
  endif()
  add_library(deps::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(deps::${name} PROPERTIES
    IMPORTED_LOCATION "${${name}_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${${name}_INCLUDE_DIR}")
endfunction()

find_dependency_library(lz4 lz4.h liblz4-dev liblz4.a lz4)
find_dependency_library(xxhash xxhash.h libxxhash-dev libxxhash.a xxhash)
find_dependency_library(yajl yajl/yajl_gen.h libyajl-dev libyajl_s.a yajl)
find_dependency_library(yaml yaml.h libyaml-dev libyaml.a yaml)

# For a library that is loaded at run time.
function(find_dependency_headers name header package)
  find_path(${name}_INCLUDE_DIR ${header})
  if(NOT ${name}_INCLUDE_DIR)
    message(FATAL_ERROR "${header} was not found: run `make setup`, or install ${package}")
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::${name} INTERFACE "${${name}_INCLUDE_DIR}")
endfunction()

find_dependency_headers(curl curl/curl.h libcurl4-openssl-dev)
find_dependency_headers(libdw elfutils/libdwfl.h libdw-dev)
set(CURL_HEADERS deps::curl)
set(LIBDW_HEADERS deps::libdw)

# Zydis is loaded at run time, so only its headers are needed. This one came with version 4.
find_path(zydis_INCLUDE_DIR Zydis/Disassembler.h)
if(zydis_INCLUDE_DIR)
  add_library(deps::zydis INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::zydis INTERFACE "${zydis_INCLUDE_DIR}")
  target_compile_definitions(deps::zydis INTERFACE INFERSPY_ZYDIS)
  set(DECODER_LIBRARIES deps::zydis Threads::Threads ${CMAKE_DL_LIBS})
else()
  message(WARNING "Zydis 4 (libzydis-dev) was not found: on x86-64, attach will record only counters")
endif()

if(INFERSPY_TESTS)
  find_dependency_library(cmocka cmocka.h libcmocka-dev cmocka)
endif()
