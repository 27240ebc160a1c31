#include "db/load.h"

#include "core/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// A refusal is heard only when the statement ends.
enum { MOST_JOINED_ROWS = 500000 };

typedef struct {
    writer_stage writer;
    db_connection *db;
    load_settings settings;
    bool has_savepoint;
    int64_t refused;
    uint32_t *kept;
    int64_t joined_from, joined_rows; // of the statement that is open
} load_stage;

static bool run(load_stage *load, const char *sql, failure *why) {
    return load->db->driver->exec(load->db, &(db_statement){.sql = sql}, &(int64_t){0}, why);
}

static bool mark(load_stage *load, db_transaction_step step, failure *why) {
    if (!load->settings.savepoints) return load->db->driver->transact(load->db, step, why);
    // A rollback leaves its savepoint standing, ready for the next group.
    bool standing = load->has_savepoint;
    if (step == DB_COMMIT && load->settings.write_moves_savepoint) return true;
    load->has_savepoint = step != DB_COMMIT;
    if (step == DB_BEGIN) return standing || run(load, "SAVEPOINT tdetl_rows", why);
    return run(load, step == DB_COMMIT ? "RELEASE SAVEPOINT tdetl_rows" : "ROLLBACK TO SAVEPOINT tdetl_rows",
               why);
}

static bool blames_a_row(const load_stage *load, const failure *why) {
    char class[8], state[16], code[32];
    (void)snprintf(class, sizeof class, " %.2s ", why->state);
    (void)snprintf(state, sizeof state, " %s ", why->state);
    (void)snprintf(code, sizeof code, " #%ld ", labs(why->code));
    const char *codes = load->settings.refusal_codes;
    return why->bad_data || strstr(codes, code) ||
           (*why->state && (strstr(codes, class) || strstr(codes, state)));
}

static bool write_group(load_stage *load, db_rows group, failure *why) {
    int64_t stored = 0;
    if (!load->db->driver->write(load->db, group, &stored, why)) return false;
    if (stored == (int64_t)group.count) return true;
    fail(why, "the database did not store it and gave no error; a trigger or rule may have dropped it");
    why->bad_data = true;
    return false;
}

// A driver's message without the names of the driver's parts in front, and what it adds at the end.
static const char *essence_of(char *message) {
    while (*message == '[' && strchr(message, ']')) message = strchr(message, ']') + 1;
    if (strncmp(message, "ERROR: ", 7) == 0) message += 7;
    char *addition = strstr(message, ";\nError while");
    if (addition) *addition = '\0';
    for (char *at = message; (at = strchr(at, '\n'));) *at = ' ';
    return message;
}

// NOLINTNEXTLINE(misc-no-recursion): halves a batch, so it goes some twenty calls deep at most
static bool load_group(load_stage *load, batch *b, db_rows group, failure *why) {
    if (group.count == 0 || load->refused > load->settings.allowed) return true;
    db_enter(load->db);
    if (!mark(load, DB_BEGIN, why)) return false;
    if (write_group(load, group, why)) {
        load->writer.rows += (int64_t)group.count;
        return mark(load, DB_COMMIT, why);
    }
    failure undo;
    bool blamed = blames_a_row(load, why);
    // A transaction that was begun here ends here, or the staging table's DROP would join it and be undone.
    bool undone = (blamed || !load->settings.savepoints) && mark(load, DB_ROLLBACK, &undo);
    if (!blamed || !undone) return false;
    if (group.count == 1) {
        batch_reject(b, group.rows[0], NULL, "%s", essence_of(why->message));
        load->refused++;
        return true;
    }
    size_t half = group.count / 2;
    return load_group(load, b, (db_rows){b, group.rows, half, false}, why) &&
           load_group(load, b, (db_rows){b, group.rows + half, group.count - half, false}, why);
}

// Starting a statement leaves the server idle for a moment, so whole batches share one while the next is at
// hand. Its rows are consecutive, and that is how a line leads back to its row.
static bool join_group(load_stage *load, const batch *b, db_rows group, failure *why) {
    db_enter(load->db);
    if (!load->joined_rows && !mark(load, DB_BEGIN, why)) return false;
    if (!load->joined_rows) load->joined_from = b->first_row;
    load->joined_rows += (int64_t)group.count;
    group.more_follow = group.count && b->is_followed && load->joined_rows < MOST_JOINED_ROWS;
    int64_t stored = 0;
    if (!load->db->driver->write(load->db, group, &stored, why)) {
        if (!blames_a_row(load, why)) return false;
        failure cause = *why;
        fail(why, "row %" PRId64 "%s: %s", load->joined_from + MAX(cause.line, 1),
             cause.line ? "" : " or a later one", essence_of(cause.message));
        why->bad_data = true;
        return false;
    }
    load->writer.rows += stored;
    if (!group.more_follow) load->joined_rows = 0;
    return true;
}

static void number_rows(batch *b, size_t slot) {
    column *numbers = batch_start_column(b, &(field){.slot = slot, .kind = KIND_INTEGER});
    for (size_t row = 0; row < b->rows; row++)
        column_set(numbers, row, (cell){.integer = b->first_row + (int64_t)row + 1});
}

static bool load_batch(stage *self, batch *b, failure *why) {
    load_stage *load = (load_stage *)self;
    load->kept = memory_resize(load->kept, b->rows, sizeof *load->kept);
    if (load->settings.numbered) number_rows(b, load->settings.number_slot);
    size_t count = 0;
    for (size_t row = 0; row < b->rows; row++)
        if (b->fates[row] == ROW_KEPT) load->kept[count++] = (uint32_t)row;
    // A transaction's locks are limited where a savepoint's are not.
    size_t step = load->settings.savepoints ? count : load->db->plan.most_rows;
    bool loaded = true,
         joined = load->settings.joins_batches && count == b->rows && (load->joined_rows || b->is_followed);
    if (joined || load->joined_rows)
        loaded = join_group(load, b, (db_rows){b, load->kept, joined ? count : 0, false}, why);
    for (size_t at = 0; loaded && !joined && at < count; at += step)
        loaded = load_group(load, b, (db_rows){b, load->kept + at, MIN(step, count - at), false}, why);
    for (size_t i = 0; i < load->db->plan.field_count; i++) {
        const column *c = &b->columns[load->db->plan.fields[i].field.slot];
        load->writer.bytes += (int64_t)(kind_has_bytes(c->kind) ? c->bytes.size : count * sizeof(int64_t));
    }
    return db_leave(load->db, loaded);
}

static void release(stage *self) {
    free(((load_stage *)self)->settings.refusal_codes);
    free(((load_stage *)self)->kept);
}

writer_stage *load_stage_new(db_connection *db, load_settings settings) {
    load_stage *load = memory_zeroed(1, sizeof *load);
    load->writer.stage = (stage){.order = RUN_IN_ORDER, .run = load_batch, .release = release};
    load->db = db;
    load->settings = settings;
    return &load->writer;
}
