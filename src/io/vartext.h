// Blocks of BTEQ's VARTEXT records, as text columns. A record that does not fit the fields is rejected.
#pragma once

#include "core/batch.h"
#include "io/record_reader.h"

typedef struct {
    size_t length;  // the most characters that a value may have
    size_t longest; // the most bytes that one in the block has
} vartext_field;

typedef struct {
    batch batch; // a column for each field
    vartext_field *fields;
    int64_t *lines; // where each row stands in the file
} vartext_block;

void vartext_block_init(vartext_block *block, size_t field_count);
void vartext_block_free(vartext_block *block);
// Empties the block, and fills it with at most `most` records. None means the end.
bool vartext_block_read(vartext_block *block, record_reader *records, size_t most, failure *why);
