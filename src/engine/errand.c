#include "engine/errand.h"

#include "engine/crew.h"
#include "engine/thread.h"

static crew runners = {.lock = PTHREAD_MUTEX_INITIALIZER};
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; // guards each errand's `running`
static pthread_cond_t ended = PTHREAD_COND_INITIALIZER;

static void perform(void *argument) {
    const errand *e = argument;
    e->run(e->argument);
}

static void announce(void *argument) {
    pthread_mutex_lock(&lock);
    ((errand *)argument)->running = false;
    pthread_mutex_unlock(&lock);
    pthread_cond_broadcast(&ended);
    wake_main();
}

bool errand_start(errand *e, void (*run)(void *), void *argument, failure *why) {
    *e = (errand){run, argument, .running = true};
    if (crew_send(&runners, (crew_job){perform, announce, e}, why)) return true;
    e->running = false;
    return false;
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
