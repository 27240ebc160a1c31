// Runs a function on another thread at once, and wakes the main thread when it has returned.
#pragma once

#include "core/failure.h"

// All zero is one that is not running.
typedef struct {
    void (*run)(void *);
    void *argument;
    bool running;
} errand;

bool errand_start(errand *e, void (*run)(void *), void *argument, failure *why);
bool errand_is_running(const errand *e);
void errand_wait(const errand *e);
