// Writes encoded batches to a file descriptor, framed as one gzip member when they are compressed.
#pragma once

#include "core/stage.h"
#include "format/gzip.h"

#include <stdatomic.h>

typedef struct {
    int fd;
    const char *label; // for messages
    bool gzip;
    gzip_member member;
    int64_t rows, size;
} output;

bool output_write(output *out, const payload *piece, failure *why);
bool output_end(output *out, failure *why);

// The part that file sinks and uploads share: a stage whose totals any thread may read.
typedef struct {
    stage stage;
    _Atomic int64_t rows, bytes;
} writer_stage;

bool write_all(int fd, slice bytes, const char *label, failure *why);
// A private file in $TMPDIR with no name, so that nothing outlives the process. Returns -1 on failure.
int open_scratch_file(failure *why);
