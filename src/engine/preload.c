#include "engine/preload.h"

#include "engine/thread.h"

#include <dlfcn.h>
#include <stdlib.h>

// Not an errand: that would take the spare thread, and no new one can start while a library loads.
static pthread_t loader;

static void *load(void *library) {
    return dlopen(library, RTLD_LAZY);
}

static void await_loader(void) {
    pthread_join(loader, NULL);
}

void preload_start(const char *library) {
    if (thread_start(&loader, load, (void *)library, &(failure){0})) (void)atexit(await_loader);
}
