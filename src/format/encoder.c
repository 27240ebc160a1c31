#include "format/encoder.h"

#include "core/memory.h"
#include "format/gzip.h"

#include <stdlib.h>

static const struct {
    void (*write_key)(const encoder *, size_t, buffer *);
    void (*write_row)(const encoder *, const batch *, size_t, buffer *);
} formats[] = {
    [FORMAT_CSV] = {NULL, csv_write_row},
    [FORMAT_JSONL] = {jsonl_write_key, jsonl_write_row},
    [FORMAT_MSGPACK] = {msgpack_write_key, msgpack_write_row},
};

typedef struct {
    stage stage;
    encoder encoder;
} encode_stage;

static bool encode(stage *self, batch *b, failure *why) {
    const encoder *e = &((encode_stage *)self)->encoder;
    payload *out = &b->payload;
    out->plain.size = out->rows = 0;
    for (size_t row = 0; row < b->rows; row++) {
        if (b->fates[row] != e->fate) continue;
        formats[e->format].write_row(e, b, row, &out->plain);
        out->rows++;
    }
    return e->gzip == GZIP_NONE || gzip_compress(out, e->gzip, why);
}

static void release(stage *self) {
    encoder *e = &((encode_stage *)self)->encoder;
    for (size_t i = 0; i < e->fields.count; i++) buffer_free(&e->keys[i]);
    free(e->keys);
    free(e->raw_slots);
    field_list_free(&e->fields);
}

stage *encode_stage_new(encoder settings) {
    encode_stage *self = memory_zeroed(1, sizeof *self);
    self->stage = (stage){.order = RUN_ANY_ORDER, .run = encode, .release = release};
    settings.keys = memory_zeroed(settings.fields.count, sizeof *settings.keys);
    for (size_t i = 0; formats[settings.format].write_key && i < settings.fields.count; i++)
        formats[settings.format].write_key(&settings, i, &settings.keys[i]);
    self->encoder = settings;
    return &self->stage;
}
