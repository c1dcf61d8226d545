# Windows on ARM64, with zig's clang and mingw-w64. `scripts/setup windows-arm64` installs it.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR ARM64)
get_filename_component(ZIG "${CMAKE_CURRENT_LIST_DIR}/../../.deps/zig/zig" ABSOLUTE)
# zig compiles its C library once for each mode, which takes a minute: -O2 keeps CMake's own trials
# in the mode of the build.
set(CMAKE_C_COMPILER "${ZIG}" cc -target aarch64-windows-gnu -O2)
# zig's own resource compiler takes minutes to build itself.
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)
set(CMAKE_USER_MAKE_RULES_OVERRIDE "${CMAKE_CURRENT_LIST_DIR}/zig-rules.cmake")
