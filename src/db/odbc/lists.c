// A load in which each parameter is a whole column, as the text of a PostgreSQL array. Its driver and its
// server both spend far more on a parameter than on a value.
#include "db/odbc/odbc.h"

static void append_quoted(slice text, buffer *out) {
    char *put = buffer_reserve(out, text.size * 2 + 2);
    *put++ = '"';
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] == '"' || text.data[i] == '\\') *put++ = '\\';
        *put++ = text.data[i];
    }
    *put++ = '"';
    buffer_end_at(out, put);
}

static void append_list(const column *c, db_rows rows, buffer *out) {
    for (size_t i = 0; i < rows.count; i++) {
        size_t row = rows.rows[i];
        buffer_append_byte(out, i ? ',' : '{');
        if (c->nulls[row])
            buffer_append_text(out, "NULL");
        else if (c->kind == KIND_TEXT)
            append_quoted(column_bytes(c, row), out);
        else
            column_format(c, row, STYLE_SQL, out);
    }
    buffer_append_byte(out, '}');
}

bool odbc_bind_lists(odbc_connection *odbc, db_rows rows, failure *why) {
    const db_plan *plan = &odbc->base.plan;
    buffer list = {0};
    bool bound = true;
    for (size_t i = 0; bound && i < plan->field_count; i++) {
        list.size = 0;
        append_list(&rows.batch->columns[plan->fields[i].field.slot], rows, &list);
        odbc_array *array = &odbc->parameters.items[i];
        array->width = list.size + 1;
        odbc_array_allocate(array, 1);
        memcpy(array->data, buffer_text(&list), array->width);
        array->lengths[0] = (SQLLEN)list.size;
        SQLRETURN result =
            SQLBindParameter(odbc->statement, (SQLUSMALLINT)(i + 1), SQL_PARAM_INPUT, SQL_C_CHAR, SQL_VARCHAR,
                             list.size, 0, array->data, (SQLLEN)array->width, array->lengths);
        bound = odbc_check(odbc, odbc->statement, result, why);
    }
    buffer_free(&list);
    return bound;
}
