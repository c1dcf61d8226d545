# Each test_*.c is one cmocka program. The other C files are helpers that all of them may use.

sources_under(tests/unit files)
set(tests ${files})
list(FILTER tests INCLUDE REGEX "/test_[^/]*\\.c$")
list(FILTER files EXCLUDE REGEX "/test_[^/]*\\.c$")

add_library(unit_support STATIC ${files})
use_layers(unit_support hook ${ALL_LAYERS})
target_include_directories(unit_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(unit_support PUBLIC deps::cmocka deps::lz4 deps::xxhash deps::yajl)
target_compile_definitions(unit_support PUBLIC FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")

foreach(file IN LISTS tests)
  get_filename_component(name "${file}" NAME_WE)
  add_executable(${name} "${file}")
  target_link_libraries(${name} PRIVATE unit_support)
  use_layers(${name} hook ${ALL_LAYERS})
  add_test(NAME ${name} COMMAND ${name})
endforeach()
