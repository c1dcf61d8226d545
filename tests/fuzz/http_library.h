/* Takes libmicrohttpd's place, so that a request reaches our code with no connection. */
#pragma once

/* Hands a request to the server that was started last, and reads the answer. It cuts `text` up.
 * Returns the status; or 0 if there was no answer. */
int http_library_ask(char *text);
