cmake_minimum_required(VERSION 3.18)
project(inferspy VERSION 0.1.0 LANGUAGES C)

option(INFERSPY_TESTS "Build the unit tests" ON)
option(INFERSPY_LTO "Optimise the program as a whole" ON)
option(INFERSPY_WERROR "Treat warnings as errors" ON)
option(INFERSPY_SANITIZE "Build all but the hook with ASan and UBSan" OFF)
option(INFERSPY_SANITIZE_THREADS "Build all but the hook with ThreadSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# The layers are compiled once, for the program and for the library.
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
if(INFERSPY_WERROR)
  add_compile_options(-Werror)
endif()
if(WIN32)
  # Nothing of the compiler's is left to a DLL that the user would have to find.
  add_link_options(-static)
  set(CMAKE_SHARED_MODULE_PREFIX "")
else()
  # A sample starts with cold caches, so each page that it need not touch counts.
  add_compile_options(-fno-plt)
endif()
add_compile_definitions(INFERSPY_VERSION="${PROJECT_VERSION}")

include(cmake/layers.cmake)
include(cmake/dependencies.cmake)
include(cmake/microhttpd.cmake)

# The hook is loaded into other programs, so it is built before the sanitizers are switched on.
add_subdirectory(src/hook)

if(INFERSPY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
elseif(INFERSPY_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread)
  add_link_options(-fsanitize=thread)
  # The tests' copy of the channel's writer, or its atomics would not be seen.
  target_compile_options(inferspy_hook_layer PRIVATE -fsanitize=thread)
elseif(INFERSPY_LTO AND CMAKE_C_COMPILER_ID STREQUAL "GNU" AND NOT WIN32)
  # The sampler's path crosses five layers, and takes a sixth less time drawn onto few pages. The
  # objects hold plain code too, so that the unit tests link quickly.
  add_compile_options(-flto -ffat-lto-objects)
  add_link_options($<IF:$<STREQUAL:$<TARGET_PROPERTY:NAME>,inferspy>,-flto=auto,-fno-lto>)
endif()

# Data flows one way: a layer sees the headers of the layers that it names, and no others.
add_layer(base LIBRARIES deps::yajl ${MATH_LIBRARY})
add_layer(formats USES base LIBRARIES deps::yajl ${DECODER_LIBRARIES})
add_layer(os USES base formats LIBRARIES ${OS_LIBRARIES} ${CURL_HEADERS})
add_layer(timeline USES base os LIBRARIES deps::lz4 deps::xxhash)
add_layer(sources USES base os formats timeline hook LIBRARIES ${CMAKE_DL_LIBS} ${OS_LIBRARIES}
  ${LIBDW_HEADERS})
add_layer(monitor USES base os formats timeline sources LIBRARIES deps::yaml)
add_layer(analysis USES base timeline)
add_layer(export USES base os timeline analysis)
include(cmake/dashboard.cmake)
include(cmake/flamegraph.cmake)
add_layer(trades USES base os LIBRARIES ${MATH_LIBRARY})
add_layer(server USES base os formats timeline sources monitor analysis export trades
  LIBRARIES deps::microhttpd deps::yajl)
add_layer(driver USES base os formats)
add_layer(api USES base os timeline sources monitor analysis export trades server)
include(cmake/library.cmake)

set(ALL_LAYERS base os formats timeline sources monitor analysis export trades server driver)
layer_sources(cli cli_sources)
add_executable(inferspy ${cli_sources})
use_layers(inferspy cli ${ALL_LAYERS})
target_link_libraries(inferspy PRIVATE deps::yajl)
if(WIN32)
  include(cmake/windows_package.cmake)
else()
  include(cmake/install.cmake)
  # For the dashboard's tests and benchmarks.
  add_executable(made_up_recording bench/workloads/made_up_recording.c)
  use_layers(made_up_recording base os timeline)
  add_executable(made_up_profile tests/hosts/made_up_profile.c)
  use_layers(made_up_profile base os timeline)
  add_executable(made_up_runs tests/hosts/made_up_runs.c)
  use_layers(made_up_runs base os timeline)
endif()

if(INFERSPY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
