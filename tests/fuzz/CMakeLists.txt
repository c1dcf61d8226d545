# Each folder of seeds/ is a target. They are one library, for libFuzzer and for test_seeds.

add_library(fuzz_targets STATIC configuration.c elf.c fdinfo.c http.c import.c recording.c
  support.c tracelogging.c trades.c)
use_layers(fuzz_targets hook ${ALL_LAYERS})
target_compile_definitions(fuzz_targets PRIVATE FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_link_libraries(fuzz_targets PRIVATE deps::yajl)
foreach(name control_start control_start_next control_stop control_is_standing control_stack_switch
    targets_each_runtime_user snapshot_job_begin)
  target_link_options(fuzz_targets INTERFACE "LINKER:--wrap=${name}")
endforeach()

# As an object, it comes before the real library in each link.
add_library(fuzz_http_library OBJECT http_library.c)
use_layers(fuzz_http_library base os server)
target_link_libraries(fuzz_http_library PRIVATE deps::microhttpd)

if(INFERSPY_TESTS)
  add_executable(test_seeds test_seeds.c)
  target_compile_definitions(test_seeds PRIVATE SEEDS="${CMAKE_CURRENT_SOURCE_DIR}/seeds")
  target_link_libraries(test_seeds PRIVATE fuzz_http_library fuzz_targets unit_support)
  use_layers(test_seeds base)
  add_test(NAME test_seeds COMMAND test_seeds)
endif()

if(INFERSPY_FUZZ)
  file(GLOB names RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}/seeds" CONFIGURE_DEPENDS seeds/*)
  add_custom_target(fuzzers)
  foreach(name IN LISTS names)
    add_executable(fuzz_${name} entry.c)
    target_compile_definitions(fuzz_${name} PRIVATE FUZZ_TARGET=fuzz_${name})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    target_link_libraries(fuzz_${name} PRIVATE fuzz_http_library fuzz_targets)
    use_layers(fuzz_${name} base)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()
