// Why an operation failed. The caller owns it, so there is nothing to free.
#pragma once

#include <stdbool.h>

typedef struct {
    char message[2048];
    char state[6]; // SQLSTATE, when a database gave one
    long code;     // the database's or the library's own number
    long line;     // the row of a write that the database blames, from 1; or 0
    bool bad_data; // the rows are at fault, not the systems
    bool final;    // setting rows aside would not help
} failure;

// Both return false, so that a function can end with `return fail(...)`.
__attribute__((format(printf, 2, 3))) bool fail(failure *why, const char *format, ...);
// Appends the text of errno.
__attribute__((format(printf, 2, 3))) bool fail_system(failure *why, const char *format, ...);
