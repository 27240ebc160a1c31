// Writes batches through a connection whose plan is set. When the database refuses a group of rows, the
// group is undone and halved until the rows at fault are known; those are rejected and the rest go in.
#pragma once

#include "db/driver.h"
#include "io/output.h"

typedef struct {
    bool numbered; // fill number_slot with each row's number in the transfer
    size_t number_slot;
    bool savepoints;            // inside the caller's transaction; otherwise each group is a transaction
    bool write_moves_savepoint; // the plan's SQL releases tdetl_rows and sets it again, which saves two round
                                // trips
    bool
        joins_batches; // the driver can go on with a statement, and tells the line of any row that is refused
    int64_t allowed;   // rejected rows after which the search stops, as the transfer is lost
    char
        *refusal_codes; // errors that blame a row: " 22 23 #1366 " is two SQLSTATE prefixes and a native code
} load_settings;

// Takes over refusal_codes.
writer_stage *load_stage_new(db_connection *db, load_settings settings);
