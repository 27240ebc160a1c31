#include "engine/errand.h"

#include "engine/thread.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards all below, and each errand
static pthread_cond_t posted = PTHREAD_COND_INITIALIZER, ended = PTHREAD_COND_INITIALIZER;
static errand *waiting;
static size_t spare_threads; // beyond those that the waiting errands will take

static void *serve(void *unused) {
    (void)unused;
    thread_use_c_locale();
    pthread_mutex_lock(&lock);
    for (;;) {
        while (!waiting) pthread_cond_wait(&posted, &lock);
        errand *e = waiting;
        waiting = e->next;
        pthread_mutex_unlock(&lock);
        e->run(e->argument);
        pthread_mutex_lock(&lock);
        e->running = false;
        spare_threads++;
        pthread_mutex_unlock(&lock);
        pthread_cond_broadcast(&ended);
        wake_main();
        pthread_mutex_lock(&lock);
    }
    return NULL;
}

bool errand_start(errand *e, void (*run)(void *), void *argument, failure *why) {
    pthread_t thread;
    pthread_mutex_lock(&lock);
    if (spare_threads == 0 && thread_start(&thread, serve, NULL, why)) spare_threads++;
    bool started = spare_threads > 0;
    if (started) {
        spare_threads--;
        *e = (errand){run, argument, waiting, .running = true};
        waiting = e;
    }
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&posted);
    return started;
}

bool errand_is_running(const errand *e) {
    pthread_mutex_lock(&lock);
    bool running = e->running;
    pthread_mutex_unlock(&lock);
    return running;
}

void errand_wait(const errand *e) {
    pthread_mutex_lock(&lock);
    while (e->running) pthread_cond_wait(&ended, &lock);
    pthread_mutex_unlock(&lock);
}
