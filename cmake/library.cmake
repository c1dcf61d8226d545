# libinferspy, as the targets inferspy_shared and inferspy_static, and where its files are installed.
# Both are linked from the layers that the program is, and show only the names of inferspy.h.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(API_LAYERS api server trades export analysis monitor sources timeline os formats base)
set(header "${PROJECT_SOURCE_DIR}/include/inferspy.h")
target_include_directories(inferspy_api_layer PUBLIC "${PROJECT_SOURCE_DIR}/include")

# Asking the linker for each public function draws in just what those need.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${header}")
file(READ "${header}" header_text)
string(REGEX MATCHALL "\nINFERSPY_API [a-z0-9_ *]+\\(" functions "${header_text}")
list(TRANSFORM functions REPLACE ".*[ *]([a-z_]+)\\($" "\\1")
list(TRANSFORM functions PREPEND "-Wl,-u," OUTPUT_VARIABLE wanted)
list(JOIN functions "\n" lines)
file(CONFIGURE OUTPUT library/functions.txt CONTENT "${lines}\n")

add_library(inferspy_shared SHARED src/api/version.c)
set_target_properties(inferspy_shared PROPERTIES OUTPUT_NAME inferspy)
target_link_libraries(inferspy_shared PRIVATE inferspy_api_layer)
if(WIN32)
  file(CONFIGURE OUTPUT library/inferspy.def CONTENT "EXPORTS\n${lines}\n")
  target_sources(inferspy_shared PRIVATE "${PROJECT_BINARY_DIR}/library/inferspy.def")
  set(library_destinations RUNTIME DESTINATION . ARCHIVE DESTINATION lib)
  set(library_folder lib)
  set(system_libraries ${OS_LIBRARIES})
else()
  list(JOIN functions "; " list)
  file(CONFIGURE OUTPUT library/inferspy.map CONTENT "INFERSPY_0 { global: ${list}; local: *; };\n")
  # It is never unloaded: a driver that hangs may have kept one of its threads.
  target_link_options(inferspy_shared PRIVATE ${wanted} LINKER:--no-undefined LINKER:-z,nodelete
    "LINKER:--version-script=${PROJECT_BINARY_DIR}/library/inferspy.map")
  set_target_properties(inferspy_shared PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  set(library_folder "${CMAKE_INSTALL_LIBDIR}")
  set(library_destinations LIBRARY DESTINATION "${library_folder}")
  set(system_libraries pthread dl m)
endif()
install(TARGETS inferspy_shared ${library_destinations})
install(FILES "${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")

# One object, in which all other names are local, so that none clashes with the user's own or with
# another copy of LZ4. zig cannot link Windows objects into one.
if(NOT ZIG)
  set(archive "${PROJECT_BINARY_DIR}/libinferspy.a")
  set(whole "${PROJECT_BINARY_DIR}/library/inferspy.o")
  list(TRANSFORM API_LAYERS REPLACE ".+" "inferspy_\\0_layer" OUTPUT_VARIABLE parts)
  list(APPEND parts inferspy_hook_layer deps::lz4 deps::xxhash deps::yajl)
  if(TARGET deps::yaml)
    list(APPEND parts deps::yaml)
  endif()
  list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>")
  add_custom_command(OUTPUT "${archive}"
    COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -fno-lto -o "${whole}" ${wanted}
      -Wl,--start-group ${parts} -Wl,--end-group
    COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbols=library/functions.txt
      --remove-section=.gnu.lto_* --remove-section=.gnu.debuglto_* "${whole}"
    COMMAND ${CMAKE_COMMAND} -E rm -f "${archive}"
    COMMAND ${CMAKE_AR} rcs "${archive}" "${whole}"
    DEPENDS ${parts} "${PROJECT_BINARY_DIR}/library/functions.txt"
    COMMENT "Linking the static library" VERBATIM)
  add_custom_target(inferspy_static ALL DEPENDS "${archive}")
  install(FILES "${archive}" DESTINATION "${library_folder}")
endif()

# Both descriptions find the files from their own place, so an installed tree can be moved.
get_filename_component(full_library_folder "${library_folder}" ABSOLUTE
  BASE_DIR "${CMAKE_INSTALL_PREFIX}")
file(RELATIVE_PATH library_to_include "${full_library_folder}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(JOIN system_libraries " -l" system_flags)
configure_file(packaging/library/inferspy.pc.in library/inferspy.pc @ONLY)
configure_file(packaging/library/inferspy-config.cmake.in library/inferspy-config.cmake @ONLY)
write_basic_package_version_file(library/inferspy-config-version.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/library/inferspy.pc" DESTINATION "${library_folder}/pkgconfig")
install(FILES "${PROJECT_BINARY_DIR}/library/inferspy-config.cmake"
  "${PROJECT_BINARY_DIR}/library/inferspy-config-version.cmake"
  DESTINATION "${library_folder}/cmake/inferspy")
