// Cuts the compressed rows into parts for upload. Parts wait in unnamed temporary files, and when too many
// are waiting the stage blocks, which holds back the reader.
#pragma once

#include "io/output.h"

typedef struct {
    int fd;
    int64_t size, rows;
} part;

// `notify` is called, from any thread, whenever a part is ready.
writer_stage *part_writer_new(int64_t part_size, size_t most_waiting, void (*notify)(void));
// Closes the last part.
bool part_writer_finish(writer_stage *writer, failure *why);
// Takes the oldest ready part, whose descriptor the caller must close. False when none is ready.
bool part_writer_take(writer_stage *writer, part *ready);
