# What inferspy.exe carries besides its code, and the zip that `cpack` makes of a Windows build.

configure_file(packaging/windows/inferspy.rc.in inferspy.rc @ONLY)
if(ZIG)
  # A .res file is the same for every CPU, and zig's linker takes it as it is.
  set(resources inferspy.res)
  set(runtime_licence "${PROJECT_SOURCE_DIR}/.deps/zig/lib/libc/mingw/COPYING")
  install(FILES .deps/zig/LICENSE DESTINATION licences RENAME zig.txt)
else()
  set(resources inferspy.res.obj)
  set(runtime_licence /usr/share/doc/mingw-w64-common/copyright)
  # Debugging information is most of the size. zig keeps it in a file of its own.
  set(CPACK_STRIP_FILES ON)
endif()
add_custom_command(OUTPUT ${resources} COMMAND ${CMAKE_RC_COMPILER} inferspy.rc ${resources} VERBATIM
  DEPENDS "${PROJECT_BINARY_DIR}/inferspy.rc" packaging/windows/inferspy.manifest)
set_source_files_properties(${resources} PROPERTIES EXTERNAL_OBJECT ON)
target_sources(inferspy PRIVATE ${resources})

install(TARGETS inferspy inferspy_hook RUNTIME DESTINATION . LIBRARY DESTINATION .)
install(FILES packaging/inferspy.wprp packaging/windows/README.txt DESTINATION .)
install(FILES "${SOURCE_PACKAGES}/lz4/lib/LICENSE" DESTINATION licences RENAME lz4.txt)
install(FILES "${SOURCE_PACKAGES}/xxhash/LICENSE" DESTINATION licences RENAME xxhash.txt)
install(FILES "${SOURCE_PACKAGES}/yajl/COPYING" DESTINATION licences RENAME yajl.txt)
install(FILES "${SOURCE_PACKAGES}/libyaml/License" DESTINATION licences RENAME yaml.txt)
install(FILES "${MICROHTTPD_SOURCE}/debian/copyright" DESTINATION licences RENAME libmicrohttpd.txt)
install(FILES "${MICROHTTPD_SOURCE}/COPYING" DESTINATION licences RENAME lgpl.txt)
install(FILES .deps/web/node_modules/uplot/LICENSE DESTINATION licences RENAME uplot.txt)
install(FILES "${runtime_licence}" DESTINATION licences RENAME mingw-w64.txt)

string(REPLACE AMD64 x64 architecture ${CMAKE_SYSTEM_PROCESSOR})
string(TOLOWER "inferspy-${PROJECT_VERSION}-windows-${architecture}" CPACK_PACKAGE_FILE_NAME)
set(CPACK_GENERATOR ZIP)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}")
include(CPack)
