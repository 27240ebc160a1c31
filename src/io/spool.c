#include "io/spool.h"

#include "core/memory.h"
#include "io/output.h"

#include <stdio.h>
#include <unistd.h>

typedef struct {
    stage stage;
    size_t columns;
    FILE *file;
} spool_stage;

typedef struct {
    kind kind;
    int scale;
    size_t byte_count;
} column_header;

static bool put(FILE *file, const void *data, size_t size) {
    return size == 0 || fwrite(data, size, 1, file) == 1;
}

static bool get(FILE *file, void *data, size_t size) {
    return size == 0 || fread(data, size, 1, file) == 1;
}

static bool write_batch(stage *self, batch *b, failure *why) {
    spool_stage *spool = (spool_stage *)self;
    if (!spool->file) {
        int fd = open_scratch_file(why);
        if (fd < 0) return false;
        spool->file = fdopen(fd, "w+");
        if (!spool->file) memory_exhausted();
    }
    bool written = put(spool->file, &b->rows, sizeof b->rows);
    for (const column *c = b->columns; written && c < b->columns + spool->columns; c++) {
        column_header header = {c->kind, c->scale, c->bytes.size};
        written = put(spool->file, &header, sizeof header) && put(spool->file, c->nulls, b->rows) &&
                  put(spool->file, c->cells, b->rows * sizeof(cell)) &&
                  put(spool->file, c->bytes.data, c->bytes.size);
    }
    return written || fail_system(why, "cannot write to a temporary file in TMPDIR");
}

static bool read_batch(const spool_stage *spool, batch *b) {
    size_t rows;
    if (!get(spool->file, &rows, sizeof rows)) return false;
    b->first_row += (int64_t)b->rows;
    batch_clear(b);
    batch_add_rows(b, rows, 0);
    for (column *c = b->columns; c < b->columns + spool->columns; c++) {
        column_header header;
        if (!get(spool->file, &header, sizeof header)) return false;
        column_reset(c, header.kind, header.scale, rows);
        if (!get(spool->file, c->nulls, rows) || !get(spool->file, c->cells, rows * sizeof(cell)) ||
            !get(spool->file, buffer_reserve(&c->bytes, header.byte_count), header.byte_count))
            return false;
        c->bytes.size = header.byte_count;
    }
    return true;
}

bool spool_replay(stage *self, const spool_replay_settings *settings, failure *why) {
    const spool_stage *spool = (spool_stage *)self;
    const rejection *next = settings->rejections, *end = next + settings->rejection_count;
    batch b;
    batch_init(&b, settings->slots);
    bool done = fseek(spool->file, 0, SEEK_SET) == 0 ||
                fail_system(why, "cannot write to a temporary file in TMPDIR");
    while (done && next < end) {
        done = read_batch(spool, &b) || fail(why, "cannot read the rows back from their temporary file");
        for (; done && next < end && next->row < (size_t)b.first_row + b.rows; next++)
            batch_reject(&b, next->row - (size_t)b.first_row, NULL, "%s", next->reason);
        for (size_t i = 0; done && b.rejection_count && i < settings->stage_count; i++)
            done = settings->stages[i]->run(settings->stages[i], &b, why);
    }
    batch_free(&b);
    return done;
}

static void release(stage *self) {
    if (((spool_stage *)self)->file) (void)fclose(((spool_stage *)self)->file);
}

stage *spool_stage_new(size_t columns) {
    spool_stage *spool = memory_zeroed(1, sizeof *spool);
    *spool = (spool_stage){.stage = {.order = RUN_IN_ORDER, .run = write_batch, .release = release},
                           .columns = columns};
    return &spool->stage;
}
