# Debian's libmicrohttpd brings GnuTLS and its dozen libraries along, so it is compiled here without
# TLS, from the source package that scripts/setup unpacks. Other systems use their own build.

set(MICROHTTPD_SOURCE "${PROJECT_SOURCE_DIR}/.deps/microhttpd/libmicrohttpd"
  CACHE PATH "The folder of libmicrohttpd's source")
if(NOT EXISTS "${MICROHTTPD_SOURCE}")
  if(WIN32)
    message(FATAL_ERROR "libmicrohttpd's source was not found: run `scripts/setup windows`")
  endif()
  find_dependency_library(microhttpd microhttpd.h libmicrohttpd-dev microhttpd)
  return()
endif()

set(sources connection daemon internal memorypool mhd_compat mhd_itc mhd_mono_clock mhd_panic
  mhd_send mhd_sockets mhd_str mhd_threads reason_phrase response sysfdsetsize)
if(WIN32)
  list(APPEND sources tsearch)
endif()
list(TRANSFORM sources REPLACE ".+" "${MICROHTTPD_SOURCE}/src/microhttpd/\\0.c")
# Not every release has every file.
file(GLOB sources ${sources})

set(folder "${PROJECT_BINARY_DIR}/libraries/microhttpd")
file(COPY "${MICROHTTPD_SOURCE}/src/include/microhttpd.h" DESTINATION "${folder}")
add_library(microhttpd STATIC ${sources})
set_target_properties(microhttpd PROPERTIES COMPILE_OPTIONS -w C_EXTENSIONS ON)
target_compile_definitions(microhttpd PRIVATE BUILDING_MHD_LIB=1)
target_include_directories(microhttpd PRIVATE cmake "${MICROHTTPD_SOURCE}/src/include")
target_include_directories(microhttpd SYSTEM PUBLIC "${folder}")
target_link_libraries(microhttpd PUBLIC ${OS_LIBRARIES})
add_library(deps::microhttpd ALIAS microhttpd)
