# Bundles web/ into one page, and compiles that into the export layer.

find_program(NODE NAMES node nodejs NO_CMAKE_FIND_ROOT_PATH)
if(NOT NODE)
  message(FATAL_ERROR "Node.js, which builds the dashboard, was not found: run `make setup`")
endif()

file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS web/src/*)
set(page "${PROJECT_BINARY_DIR}/dashboard/index.html")
set(page_source "${PROJECT_BINARY_DIR}/dashboard/page.c")
add_custom_command(OUTPUT "${page_source}" BYPRODUCTS "${page}"
  COMMAND "${NODE}" web/build.mjs "${page}"
  COMMAND "${NODE}" web/embed.mjs "${page}" "${page_source}"
  DEPENDS ${web_sources} web/index.html web/build.mjs web/embed.mjs web/package-lock.json
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" COMMENT "Building the dashboard" VERBATIM)
target_sources(inferspy_export_layer PRIVATE "${page_source}")
