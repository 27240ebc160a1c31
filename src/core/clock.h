#pragma once

#include <time.h>

static inline double clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

// Seconds since some fixed point, never going back.
static inline double clock_seconds(void) {
    return clock_read(CLOCK_MONOTONIC);
}

// The CPU time that the calling thread has used.
static inline double clock_thread_seconds(void) {
    return clock_read(CLOCK_THREAD_CPUTIME_ID);
}
