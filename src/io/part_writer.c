#include "io/part_writer.h"

#include "core/memory.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    writer_stage writer;
    output current; // fd is -1 between parts
    int64_t part_size, closed_bytes;
    void (*notify)(void);

    pthread_mutex_t lock;
    pthread_cond_t taken;
    part *ready;
    size_t ready_count, most_waiting;
    bool cancelled;
} part_writer;

bool part_writer_finish(writer_stage *writer, failure *why) {
    part_writer *parts = (part_writer *)writer;
    if (parts->current.fd < 0) return true;
    if (!output_end(&parts->current, why)) return false;
    pthread_mutex_lock(&parts->lock);
    while (parts->ready_count == parts->most_waiting && !parts->cancelled)
        pthread_cond_wait(&parts->taken, &parts->lock);
    bool cancelled = parts->cancelled;
    if (!cancelled)
        parts->ready[parts->ready_count++] =
            (part){parts->current.fd, parts->current.size, parts->current.rows};
    pthread_mutex_unlock(&parts->lock);
    if (cancelled) return fail(why, "cancelled");
    parts->closed_bytes += parts->current.size;
    writer->bytes = parts->closed_bytes;
    parts->current.fd = -1;
    parts->notify();
    return true;
}

static bool write_batch(stage *self, batch *b, failure *why) {
    part_writer *parts = (part_writer *)self;
    if (b->payload.rows == 0) return true;
    if (parts->current.fd < 0)
        parts->current =
            (output){.fd = open_scratch_file(why), .label = "a temporary file in TMPDIR", .gzip = true};
    if (parts->current.fd < 0 || !output_write(&parts->current, &b->payload, why)) return false;
    parts->writer.rows += (int64_t)b->payload.rows;
    parts->writer.bytes = parts->closed_bytes + parts->current.size;
    return parts->current.size < parts->part_size || part_writer_finish(&parts->writer, why);
}

bool part_writer_take(writer_stage *writer, part *ready) {
    part_writer *parts = (part_writer *)writer;
    pthread_mutex_lock(&parts->lock);
    bool found = parts->ready_count > 0;
    if (found) {
        *ready = parts->ready[0];
        memmove(parts->ready, parts->ready + 1, --parts->ready_count * sizeof *parts->ready);
        pthread_cond_signal(&parts->taken);
    }
    pthread_mutex_unlock(&parts->lock);
    return found;
}

static void cancel(stage *self) {
    part_writer *parts = (part_writer *)self;
    pthread_mutex_lock(&parts->lock);
    parts->cancelled = true;
    pthread_cond_broadcast(&parts->taken);
    pthread_mutex_unlock(&parts->lock);
}

static void release(stage *self) {
    part_writer *parts = (part_writer *)self;
    if (parts->current.fd >= 0) close(parts->current.fd);
    for (size_t i = 0; i < parts->ready_count; i++) close(parts->ready[i].fd);
    free(parts->ready);
    pthread_cond_destroy(&parts->taken);
    pthread_mutex_destroy(&parts->lock);
}

writer_stage *part_writer_new(int64_t part_size, size_t most_waiting, void (*notify)(void)) {
    part_writer *parts = memory_zeroed(1, sizeof *parts);
    parts->writer.stage =
        (stage){.order = RUN_IN_ORDER, .run = write_batch, .cancel = cancel, .release = release};
    parts->current.fd = -1;
    parts->part_size = part_size;
    parts->notify = notify;
    parts->most_waiting = most_waiting;
    parts->ready = memory_zeroed(most_waiting, sizeof *parts->ready);
    pthread_mutex_init(&parts->lock, NULL);
    pthread_cond_init(&parts->taken, NULL);
    return &parts->writer;
}
