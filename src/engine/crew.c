#include "engine/crew.h"

#include "core/memory.h"
#include "engine/thread.h"

#include <semaphore.h>
#include <stdlib.h>

typedef struct member {
    crew *crew;
    crew_job job;
    sem_t called;
    struct member *next;
} member;

static bool take_call(void *called) {
    return sem_trywait(called) == 0;
}

static void *serve(void *argument) {
    member *self = argument;
    thread_use_c_locale();
    if (self->crew->prepare) self->crew->prepare();
    for (;;) {
        crew_job job = self->job;
        job.run(job.argument);
        pthread_mutex_lock(&self->crew->lock);
        self->next = self->crew->spare;
        self->crew->spare = self;
        pthread_mutex_unlock(&self->crew->lock);
        if (job.announce) job.announce(job.argument);
        if (thread_stay_awake_for(take_call, &self->called)) continue;
        while (sem_wait(&self->called) != 0) continue;
    }
    return NULL;
}

bool crew_send(crew *c, crew_job job, failure *why) {
    pthread_mutex_lock(&c->lock);
    member *chosen = c->spare;
    if (chosen) c->spare = chosen->next;
    pthread_mutex_unlock(&c->lock);
    if (chosen) {
        chosen->job = job;
        sem_post(&chosen->called);
        return true;
    }
    chosen = memory_zeroed(1, sizeof *chosen);
    *chosen = (member){.crew = c, .job = job};
    sem_init(&chosen->called, 0, 0);
    if (thread_start(&(pthread_t){0}, serve, chosen, why)) return true;
    free(chosen);
    return false;
}
