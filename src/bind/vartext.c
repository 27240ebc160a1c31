// What BTEQ's files need: blocks of import records, which go to a database without becoming Lua values.
#include "io/vartext.h"
#include "bind/bind.h"
#include "core/memory.h"
#include "io/file_source.h"

#include <iconv.h>
#include <stdlib.h>

#define BLOCK_CLASS "tdetl.vartext_block"

typedef struct {
    vartext_block *block;
    file_source *file;
    db_connection *db;
    size_t first, count;
} call;

static int new_block(lua_State *L) {
    size_t count = lua_rawlen(L, 1);
    void **handle = new_handle(L, BLOCK_CLASS);
    vartext_block *block = *handle = memory_zeroed(1, sizeof *block);
    vartext_block_init(block, count);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, 1, (lua_Integer)i + 1);
        block->fields[i].length = (size_t)lua_tointeger(L, -1);
        lua_pop(L, 1);
    }
    return 1;
}

static int close_block(lua_State *L) {
    vartext_block *block = take_handle(L, 1, BLOCK_CLASS);
    if (block) vartext_block_free(block);
    free(block);
    return 0;
}

static bool work_read(void *state, failure *why) {
    call *c = state;
    return vartext_block_read(c->block, &c->file->records, c->count, why);
}

static void cancel_read(void *state) {
    input_cancel(((call *)state)->file->records.input);
}

static int push_summary(lua_State *L, void *state) {
    const vartext_block *block = ((call *)state)->block;
    lua_newtable(L);
    set_integer(L, "size", (lua_Integer)block->batch.rows);
    lua_newtable(L);
    for (size_t i = 0; i < block->batch.column_count; i++) {
        lua_pushinteger(L, (lua_Integer)block->fields[i].longest);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "longest");
    lua_newtable(L);
    for (size_t i = 0; i < block->batch.rejection_count; i++) {
        lua_newtable(L);
        set_integer(L, "row", (lua_Integer)block->batch.rejections[i].row + 1);
        set_string(L, "reason", block->batch.rejections[i].reason);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    lua_setfield(L, -2, "faults");
    return 1;
}

static int read_block(lua_State *L) {
    static const task_kind what = {sizeof(call), work_read, .results = push_summary, .cancel = cancel_read};
    call reading = {check_handle(L, 1, BLOCK_CLASS), check_handle(L, 2, FILE_SOURCE_CLASS),
                    .count = (size_t)luaL_checkinteger(L, 3)};
    *(call *)task_new(L, &what) = reading;
    return task_start(L);
}

static size_t check_row(lua_State *L, int index, const vartext_block *block) {
    size_t row = (size_t)luaL_checkinteger(L, index) - 1;
    luaL_argcheck(L, row < block->batch.rows, index, "no such row");
    return row;
}

static int get_line(lua_State *L) {
    const vartext_block *block = check_handle(L, 1, BLOCK_CLASS);
    lua_pushinteger(L, block->lines[check_row(L, 2, block)]);
    return 1;
}

static int get_values(lua_State *L) {
    const vartext_block *block = check_handle(L, 1, BLOCK_CLASS);
    size_t row = check_row(L, 2, block);
    lua_createtable(L, (int)block->batch.column_count, 0);
    for (size_t i = 0; i < block->batch.column_count; i++) {
        push_typed_value(L, &block->batch.columns[i], row);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static bool work_write(void *state, failure *why) {
    call *c = state;
    uint32_t *rows = memory_zeroed(c->count, sizeof *rows);
    for (size_t i = 0; i < c->count; i++) rows[i] = (uint32_t)(c->first + i);
    db_enter(c->db);
    bool written =
        c->db->driver->write(c->db, (db_rows){&c->block->batch, rows, .count = c->count}, &(int64_t){0}, why);
    free(rows);
    return db_leave(c->db, written);
}

static int write_block(lua_State *L) {
    static const task_kind what = {sizeof(call), .work = work_write};
    call writing = {check_handle(L, 1, BLOCK_CLASS), .db = check_handle(L, 2, DATABASE_CLASS)};
    writing.first = check_row(L, 3, writing.block);
    writing.count = check_row(L, 4, writing.block) + 1 - writing.first;
    *(call *)task_new(L, &what) = writing;
    return task_start(L);
}

// Between UTF-8 and UTF-16, where no text more than doubles.
static int recode(lua_State *L) {
    size_t left;
    char *in = (char *)luaL_checklstring(L, 1, &left);
    const char *from = luaL_checkstring(L, 2), *to = luaL_checkstring(L, 3);
    size_t room = 2 * left;
    luaL_Buffer result;
    char *start = luaL_buffinitsize(L, &result, room), *out = start;
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1) return 0;
    bool done = iconv(converter, &in, &left, &out, &room) != (size_t)-1;
    iconv_close(converter);
    luaL_pushresultsize(&result, (size_t)(out - start));
    return done;
}

void bind_vartext(lua_State *L) {
    static const luaL_Reg methods[] = {{"read", read_block},
                                       {"line", get_line},
                                       {"values", get_values},
                                       {"write", write_block},
                                       {"close", close_block},
                                       {"__gc", close_block},
                                       {NULL, NULL}};
    static const luaL_Reg functions[] = {{"vartext_block", new_block}, {"recode", recode}, {NULL, NULL}};
    define_class(L, BLOCK_CLASS, methods);
    luaL_setfuncs(L, functions, 0);
}
