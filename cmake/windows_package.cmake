# What inferspy.exe carries besides its code.

enable_language(RC)
configure_file(packaging/windows/inferspy.rc.in inferspy.rc @ONLY)
add_library(inferspy_resources OBJECT "${PROJECT_BINARY_DIR}/inferspy.rc")
set_source_files_properties("${PROJECT_BINARY_DIR}/inferspy.rc" PROPERTIES
  OBJECT_DEPENDS "${PROJECT_SOURCE_DIR}/packaging/windows/inferspy.manifest")
target_link_libraries(inferspy PRIVATE inferspy_resources)
