#include "engine/preload.h"

#include "engine/thread.h"

#include <dlfcn.h>
#include <semaphore.h>
#include <stdlib.h>

static sem_t loaded;

static void *load(void *library) {
    (void)dlopen(library, RTLD_LAZY); // whoever needs it reports a failure
    sem_post(&loaded);
    return NULL;
}

static void await_loading(void) {
    while (sem_wait(&loaded) != 0) continue;
}

// Not an errand: that would take the spare thread, and no new one can start while a library loads.
void preload_start(const char *library) {
    pthread_t loader;
    sem_init(&loaded, 0, 0);
    if (!thread_start(&loader, load, (void *)library, &(failure){0})) return;
    pthread_detach(loader);
    (void)atexit(await_loading);
}
