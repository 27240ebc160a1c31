// Values on their way to the server: a statement's own, and the rows of a load. A load goes as arrays, or as
// one INSERT with many rows where the plan has the text for that.
#include "core/memory.h"
#include "db/mariadb/mariadb.h"

#include <stdlib.h>

// One column's values for some rows, laid out for column-wise binding.
typedef struct {
    enum enum_field_types type;
    int64_t *numbers; // or the bits of doubles
    const char **texts;
    unsigned long *lengths;
    char *nulls;
    char *times; // their text, which the server reads in the session's zone
} value_array;

static enum enum_field_types type_of(kind k) {
    if (k == KIND_FLOAT) return MYSQL_TYPE_DOUBLE;
    if (k == KIND_DECIMAL) return MYSQL_TYPE_NEWDECIMAL;
    if (k == KIND_BINARY) return MYSQL_TYPE_BLOB;
    return k <= KIND_INTEGER ? MYSQL_TYPE_LONGLONG : MYSQL_TYPE_STRING;
}

static value_array array_of(const column *c, const db_field *f, db_rows rows) {
    value_array array = {.type = type_of(c->kind),
                         .lengths = memory_zeroed(rows.count, sizeof *array.lengths),
                         .nulls = memory_zeroed(rows.count, 1)};
    if (c->kind <= KIND_FLOAT)
        array.numbers = memory_zeroed(rows.count, sizeof *array.numbers);
    else
        array.texts = memory_zeroed(rows.count, sizeof *array.texts);
    if (kind_is_temporal(c->kind)) array.times = memory_resize(NULL, rows.count, MOMENT_TEXT_MAX);
    char *put = array.times;
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = rows.rows[i];
        array.nulls[i] = c->nulls[row] ? STMT_INDICATOR_NULL : STMT_INDICATOR_NONE;
        if (c->nulls[row]) continue;
        cell value = c->cells[row];
        // The largest 32-bit float, widened by its text, is a double beyond their range.
        if (f->single && c->kind == KIND_FLOAT) value.real = (float)value.real;
        if (array.numbers) {
            array.numbers[i] = value.integer;
        } else if (put) {
            array.texts[i] = put;
            put = moment_format(put, value.moment, c->kind, f->field.scale, STYLE_SQL);
            array.lengths[i] = (unsigned long)(put - array.texts[i]);
        } else {
            array.texts[i] = column_bytes(c, row).data;
            array.lengths[i] = value.span.size;
        }
    }
    return array;
}

static void array_free(value_array *array) {
    free(array->numbers);
    free((void *)array->texts);
    free(array->lengths);
    free(array->nulls);
    free(array->times);
}

static MYSQL_BIND bind_value(const value_array *array, size_t i) {
    return (MYSQL_BIND){.buffer_type = array->nulls[i] ? MYSQL_TYPE_NULL : array->type,
                        .buffer = array->numbers ? (void *)&array->numbers[i] : (void *)array->texts[i],
                        .length = &array->lengths[i]};
}

static MYSQL_BIND bind_array(const value_array *array) {
    return (MYSQL_BIND){.buffer_type = array->type,
                        .buffer = array->numbers ? (void *)array->numbers : (void *)array->texts,
                        .length = array->lengths,
                        .u.indicator = array->nulls};
}

// Without fields, each of the batch's columns is one marker.
static bool execute(maria_connection *maria, const db_field *fields, size_t count, db_rows rows,
                    bool as_arrays, failure *why) {
    MYSQL_STMT *statement = maria->statement;
    size_t markers = count * (as_arrays ? 1 : rows.count);
    if (markers != mysql_stmt_param_count(statement))
        return fail(why, "the statement has %lu markers for %zu values", mysql_stmt_param_count(statement),
                    markers);
    value_array *arrays = memory_zeroed(count, sizeof *arrays);
    MYSQL_BIND *binds = memory_zeroed(markers, sizeof *binds);
    for (size_t i = 0; i < count; i++) {
        const db_field *f = fields ? &fields[i] : &(db_field){.field.slot = i};
        arrays[i] = array_of(&rows.batch->columns[f->field.slot], f, rows);
        for (size_t row = 0; row < markers / count; row++)
            binds[row * count + i] = as_arrays ? bind_array(&arrays[i]) : bind_value(&arrays[i], row);
    }
    mysql_stmt_attr_set(statement, STMT_ATTR_ARRAY_SIZE, &(unsigned){as_arrays ? rows.count : 0});
    bool done = (mysql_stmt_bind_param(statement, binds) == 0 && mysql_stmt_execute(statement) == 0) ||
                maria_fail(maria, why);
    for (size_t i = 0; i < count; i++) array_free(&arrays[i]);
    free(arrays);
    free(binds);
    return done;
}

bool maria_execute(maria_connection *maria, const batch *values, failure *why) {
    return execute(maria, NULL, values ? values->column_count : 0,
                   (db_rows){values, &(uint32_t){0}, .count = 1}, false, why);
}

// As many rows as one request may carry.
static size_t rows_that_fit(const db_plan *plan, db_rows rows) {
    size_t count = 0;
    for (size_t size = 0; count < MIN(rows.count, plan->most_rows); count++) {
        for (size_t i = 0; i < plan->field_count; i++) {
            const column *c = &rows.batch->columns[plan->fields[i].field.slot];
            size_t row = rows.rows[count];
            size += sizeof(cell) + (kind_has_bytes(c->kind) && !c->nulls[row] ? c->cells[row].span.size : 0);
        }
        if (count && size > plan->most_bytes) break;
    }
    return count;
}

static bool prepare_for(maria_connection *maria, size_t tuples, failure *why) {
    if (maria->prepared_rows == tuples) return true;
    buffer sql = db_write_sql(&maria->base.plan, tuples);
    bool prepared = maria_prepare(maria, buffer_text(&sql), why);
    maria->prepared_rows = prepared ? tuples : 0;
    buffer_free(&sql);
    return prepared;
}

bool maria_write(db_connection *db, db_rows rows, int64_t *stored, failure *why) {
    maria_connection *maria = (maria_connection *)db;
    const db_plan *plan = &db->plan;
    while (rows.count) {
        db_rows part = {rows.batch, rows.rows, .count = rows_that_fit(plan, rows)};
        if (!prepare_for(maria, plan->row_sql ? part.count : 1, why) ||
            !execute(maria, plan->fields, plan->field_count, part, !plan->row_sql, why))
            return false;
        *stored += (int64_t)mysql_stmt_affected_rows(maria->statement);
        rows = (db_rows){rows.batch, rows.rows + part.count, .count = rows.count - part.count};
    }
    return true;
}
