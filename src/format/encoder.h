// Turns the rows of a batch into CSV, JSON Lines or msgpack.
#pragma once

#include "core/stage.h"

typedef enum { FORMAT_CSV, FORMAT_JSONL, FORMAT_MSGPACK } file_format;

enum { GZIP_NONE = -2, GZIP_FASTEST = -1 };

typedef struct {
    file_format format;
    field_list fields;
    row_fate fate; // which rows to write
    moment_style style;
    char separator;     // CSV
    bool spreadsheet;   // CSV: CRLF, and no cell that reads as a formula
    bool decimal_comma; // CSV
    size_t *raw_slots;  // optional, per field: where a source left the text that it refused, or 0
    int gzip;           // GZIP_NONE, GZIP_FASTEST or a zlib level
    buffer *keys;       // set by the encoder: what goes in front of each field's value
} encoder;

// A stage that leaves the encoded rows in each batch's payload. It takes over the fields and raw_slots.
stage *encode_stage_new(encoder settings);

// The column that holds a field's value in this row.
static inline const column *encoder_column(const encoder *e, const batch *b, size_t index, size_t row) {
    size_t raw = e->raw_slots ? e->raw_slots[index] : 0;
    // A batch that was put together again from its values has no such text.
    bool has_raw = raw && row < b->columns[raw].capacity && !b->columns[raw].nulls[row];
    return &b->columns[has_raw ? raw : e->fields.items[index].slot];
}

// Whether a spreadsheet would run the text as a formula, or drop some of its digits. Apostrophes in front do
// not count, so that a reader can tell the one that guards it.
bool csv_needs_guard(slice text);
void jsonl_write_string(slice text, buffer *out);

// The CSV header line.
void csv_write_header(const encoder *e, buffer *out);

// Each format appends one row, and JSON Lines and msgpack make their keys once.
void csv_write_row(const encoder *e, const batch *b, size_t row, buffer *out);
void jsonl_write_key(const encoder *e, size_t index, buffer *out);
void jsonl_write_row(const encoder *e, const batch *b, size_t row, buffer *out);
void msgpack_write_key(const encoder *e, size_t index, buffer *out);
void msgpack_write_row(const encoder *e, const batch *b, size_t row, buffer *out);
