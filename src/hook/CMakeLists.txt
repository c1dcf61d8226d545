# The parts that need no OS are a layer of their own, so that unit tests can link them.
set(portable_parts channel_writer.c objects.c shapes.c)
add_library(inferspy_hook_layer STATIC ${portable_parts})
use_layers(inferspy_hook_layer hook base formats)

layer_sources(hook files)
add_library(inferspy_hook MODULE ${files})
target_include_directories(inferspy_hook PRIVATE
  "$<TARGET_PROPERTY:inferspy_hook_layer,INCLUDE_DIRECTORIES>")
set_target_properties(inferspy_hook PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

if(WIN32)
  # The collector gets the hook into the target just as a hook gets it into a child.
  target_sources(inferspy_hook_layer PRIVATE windows/invite.c)
  target_link_libraries(inferspy_hook_layer PRIVATE inferspy_formats_layer ntdll)
  target_sources(inferspy_hook PRIVATE ../base/memory.c ../base/text.c ../base/utf16.c ../formats/pe.c)
  target_link_libraries(inferspy_hook PRIVATE ntdll)
  set_target_properties(inferspy_hook PROPERTIES PREFIX "")
else()
  # A musl program dies of any symbol that only glibc has, such as the fortified functions and
  # the loader's own help with thread-local storage.
  target_compile_options(inferspy_hook PRIVATE
    -U_FORTIFY_SOURCE -fno-stack-protector -fno-plt -ftls-model=initial-exec -U_FILE_OFFSET_BITS)
  target_link_options(inferspy_hook PRIVATE
    LINKER:--no-undefined LINKER:-z,now LINKER:-z,nodelete LINKER:--as-needed)
endif()
