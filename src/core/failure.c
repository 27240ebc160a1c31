#include "core/failure.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fail(failure *why, const char *format, ...) {
    failure fresh = {0}; // the arguments may point into *why
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *why = fresh;
    return false;
}

bool fail_system(failure *why, const char *format, ...) {
    int number = errno;
    char action[sizeof why->message], cause[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(action, sizeof action, format, arguments);
    va_end(arguments);
    return fail(why, "%s: %s", action, strerror_r(number, cause, sizeof cause));
}
