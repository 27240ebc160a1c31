// Values in the two formats of PostgreSQL's COPY.
#pragma once

#include "db/driver.h"

enum {
    OID_BOOL = 16,
    OID_BYTEA = 17,
    OID_INT8 = 20,
    OID_INT2 = 21,
    OID_INT4 = 23,
    OID_FLOAT4 = 700,
    OID_FLOAT8 = 701,
    OID_DATE = 1082,
    OID_TIME = 1083,
    OID_TIMESTAMP = 1114,
    OID_TIMESTAMPTZ = 1184,
    OID_TIMETZ = 1266,
    OID_NUMERIC = 1700,
    OID_JSONB = 3802,
};

// Takes the next value, in the binary format of the field's type, off the front of each of some rows, and
// sets the column's rows from `first` on. False when one is malformed.
bool wire_read_column(column *c, size_t first, const db_field *f, slice *rows, size_t count);
// Appends a row in the binary format, or as a line of the text format.
void wire_write_binary(const db_plan *plan, const batch *b, size_t row, buffer *out);
void wire_write_text(const db_plan *plan, const batch *b, size_t row, buffer *out);
