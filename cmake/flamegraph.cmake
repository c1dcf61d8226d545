# Compiles the exported flame graph's script into the export layer.

set(script "${PROJECT_SOURCE_DIR}/web/src/flamegraph_file.js")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${script}")
file(READ "${script}" script_bytes HEX)
string(REGEX REPLACE ".." "0x\\0," script_bytes "${script_bytes}")
file(CONFIGURE OUTPUT flamegraph_script.c CONTENT
  "const unsigned char flamegraph_script[] = {${script_bytes}0};\n")
target_sources(inferspy_export_layer PRIVATE "${PROJECT_BINARY_DIR}/flamegraph_script.c")
