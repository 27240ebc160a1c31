#include "io/vartext.h"

#include "core/memory.h"
#include "core/text.h"

#include <stdlib.h>

enum { BLOCK_BYTES = 2 << 20 };

void vartext_block_init(vartext_block *block, size_t field_count) {
    *block = (vartext_block){.fields = memory_zeroed(field_count, sizeof *block->fields)};
    batch_init(&block->batch, field_count);
}

void vartext_block_free(vartext_block *block) {
    batch_free(&block->batch);
    free(block->fields);
    free(block->lines);
}

static void store(vartext_block *block, const record *r, size_t row) {
    batch *b = &block->batch;
    if (r->count != b->column_count)
        batch_reject(b, row, NULL, "it has %zu item%s, and USING has %zu", r->count, r->count == 1 ? "" : "s",
                     b->column_count);
    else if (!utf8_is_valid(r->text))
        batch_reject(b, row, NULL, "it is not UTF-8; save the file as UTF-8");
    for (size_t i = 0; i < b->column_count && b->fates[row] == ROW_KEPT; i++) {
        vartext_field *f = &block->fields[i];
        slice text = r->tokens[i].text;
        if (text.size > f->length && utf8_length(text) > f->length)
            batch_reject(b, row, NULL, "item %zu is longer than the %zu characters that USING gives it",
                         i + 1, f->length);
        else if (text.size)
            column_set_bytes(&b->columns[i], row, text);
        f->longest = MAX(f->longest, MIN(text.size, f->length * 4));
    }
}

bool vartext_block_read(vartext_block *block, record_reader *records, size_t most, failure *why) {
    batch *b = &block->batch;
    size_t cells_size = b->column_count * sizeof(cell), rows = 0;
    batch_clear(b);
    batch_add_rows(b, MIN(most, BLOCK_BYTES / cells_size + 1), 0);
    block->lines = memory_resize(block->lines, b->rows, sizeof *block->lines);
    for (size_t i = 0; i < b->column_count; i++) {
        memset(batch_start_column(b, &(field){.slot = i, .kind = KIND_TEXT})->nulls, true, b->rows);
        block->fields[i].longest = 0;
    }
    for (size_t size = 0; rows < b->rows && size < BLOCK_BYTES;) {
        bool found;
        if (!record_reader_next(records, &found, why)) return false;
        if (!found) break;
        if (records->record.empty_line && b->column_count > 1) continue; // with one field, it is a NULL
        block->lines[rows] = records->line;
        store(block, &records->record, rows++);
        size += records->record.text.size;
    }
    batch_truncate(b, rows);
    return true;
}
