/* Makes a demangled name fit for a profile. */
#pragma once

/* Works in place on what a C++ demangler gave. It drops the function's parameters and the marks of
 * compiler-made clones; and from Rust's legacy names the hash, and their escapes. */
void symbol_name_tidy(char *name);
