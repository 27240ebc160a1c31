#include "core/batch.h"

#include "core/memory.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEPT_BUFFER_MAX = 8 << 20 };

void batch_init(batch *b, size_t column_count) {
    *b = (batch){.columns = memory_zeroed(column_count, sizeof *b->columns), .column_count = column_count};
}

static void release_if_large(buffer *bytes) {
    if (bytes->capacity > KEPT_BUFFER_MAX) buffer_free(bytes);
    bytes->size = 0;
}

void batch_truncate(batch *b, size_t rows) {
    b->rows = MIN(b->rows, rows);
    for (size_t i = b->rejection_count; i-- > 0;) {
        if (b->rejections[i].row < rows) continue;
        free(b->rejections[i].reason);
        b->rejections[i] = b->rejections[--b->rejection_count];
    }
}

void batch_clear(batch *b) {
    batch_truncate(b, 0);
    for (size_t i = 0; i < b->column_count; i++) release_if_large(&b->columns[i].bytes);
    release_if_large(&b->payload.plain);
    release_if_large(&b->payload.packed);
}

void batch_free(batch *b) {
    batch_clear(b);
    for (size_t i = 0; i < b->column_count; i++) column_free(&b->columns[i]);
    free(b->columns);
    free(b->fates);
    free(b->rejections);
    buffer_free(&b->payload.plain);
    buffer_free(&b->payload.packed);
    *b = (batch){0};
}

column *batch_start_column(batch *b, const field *f) {
    column *c = &b->columns[f->slot];
    column_reset(c, f->kind, f->scale, b->rows);
    return c;
}

size_t batch_add_rows(batch *b, size_t count, size_t columns) {
    size_t first = b->rows;
    b->rows += count;
    if (b->rows >= b->capacity) {
        b->capacity = MAX(b->rows + 1, b->capacity * 2);
        b->fates = memory_resize(b->fates, b->capacity, 1);
    }
    memset(b->fates + first, ROW_KEPT, count);
    for (size_t i = 0; i < columns; i++)
        if (b->columns[i].capacity < b->rows) column_reserve(&b->columns[i], b->rows);
    return first;
}

size_t batch_size(const batch *b, size_t columns) {
    size_t size = b->rows * columns * sizeof(cell);
    for (size_t i = 0; i < columns; i++) size += b->columns[i].bytes.size;
    return size;
}

void batch_reject(batch *b, size_t row, const char *column_name, const char *format, ...) {
    if (b->fates[row] != ROW_KEPT) return;
    b->fates[row] = ROW_REJECTED;
    char reason[1536];
    int used = column_name ? snprintf(reason, sizeof reason, "column \"%.256s\": ", column_name) : 0;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason + used, sizeof reason - (size_t)used, format, arguments);
    va_end(arguments);
    b->rejections = memory_resize(b->rejections, b->rejection_count + 1, sizeof *b->rejections);
    b->rejections[b->rejection_count++] = (rejection){row, memory_copy_text(reason)};
}

void batch_parse(batch *b, const field *f, size_t row, slice text) {
    if (column_parse(&b->columns[f->slot], row, text)) return;
    batch_reject(b, row, f->name, "'%s' is not a valid %s; read the column as text to keep such values",
                 text_excerpt(text).text, kind_names[f->kind]);
}

void batch_check_utf8(batch *b, const field *f) {
    column *c = &b->columns[f->slot];
    slice all = buffer_from(&c->bytes, 0);
    if (text_is_ascii(all)) return;
    // One pass over all the bytes settles it, unless a character straddles two values.
    bool all_valid = utf8_is_valid(all);
    for (size_t row = 0; all_valid && row < b->rows; row++)
        all_valid = c->nulls[row] || !c->cells[row].span.size ||
                    (signed char)all.data[c->cells[row].span.offset] >= -64;
    for (size_t row = 0; !all_valid && row < b->rows; row++) {
        if (c->nulls[row] || utf8_is_valid(column_bytes(c, row))) continue;
        batch_reject(b, row, f->name, "'%s' is not valid UTF-8; read the column as binary to keep its bytes",
                     text_excerpt(column_bytes(c, row)).text);
        c->nulls[row] = true;
    }
}
