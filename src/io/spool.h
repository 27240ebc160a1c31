// A copy of the source's rows in an unnamed temporary file. A database may refuse a staged row long after its
// batch is gone; the copy lets that row still reach the rejects file as it was read.
#pragma once

#include "core/stage.h"

stage *spool_stage_new(size_t columns);

typedef struct {
    const rejection *rejections; // ascending; rows count from the start of the transfer
    size_t rejection_count;
    stage **stages;
    size_t stage_count, slots;
} spool_replay_settings;

// Runs the batches that hold those rows through the stages again, with only those rows rejected.
bool spool_replay(stage *spool, const spool_replay_settings *settings, failure *why);
