cmake_minimum_required(VERSION 3.18)
project(inferspy VERSION 0.1.0 LANGUAGES C)

option(INFERSPY_TESTS "Build the unit tests" ON)
option(INFERSPY_SANITIZE "Build all but the hook with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla -Werror)
add_compile_definitions(INFERSPY_VERSION="${PROJECT_VERSION}")

include(cmake/layers.cmake)
include(cmake/dependencies.cmake)

# The hook is loaded into other programs, so it is built before the sanitizers are switched on.
add_subdirectory(src/hook)

if(INFERSPY_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()

# Data flows one way: a layer sees the headers of the layers that it names, and no others.
add_layer(base LIBRARIES ${MATH_LIBRARY})
add_layer(os USES base LIBRARIES Threads::Threads)
add_layer(formats USES base)
add_layer(timeline USES base os LIBRARIES deps::lz4 deps::xxhash)
add_layer(sources USES base os formats timeline hook LIBRARIES ${CMAKE_DL_LIBS})
add_layer(monitor USES base os timeline sources)
add_layer(analysis USES base timeline)
add_layer(export USES base os timeline analysis LIBRARIES deps::yajl)

set(ALL_LAYERS base os formats timeline sources monitor analysis export)
layer_sources(cli cli_sources)
add_executable(inferspy ${cli_sources})
use_layers(inferspy cli ${ALL_LAYERS})

if(INFERSPY_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
