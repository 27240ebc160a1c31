// The stages of a database sink.
#include "bind/bind.h"
#include "core/memory.h"
#include "db/load.h"
#include "io/spool.h"

#include <stdlib.h>

static int new_loader(lua_State *L) {
    db_connection *db = check_handle(L, 1, DATABASE_CLASS);
    void **handle = new_handle(L, STAGE_CLASS);
    *handle = load_stage_new(
        db, (load_settings){.savepoints = option_flag(L, 2, "savepoints"),
                            .write_moves_savepoint = option_flag(L, 2, "write_moves_savepoint"),
                            .joins_batches = option_flag(L, 2, "joins_batches"),
                            .allowed = option_integer(L, 2, "allowed", 0),
                            .numbered = option_flag(L, 2, "number_slot"),
                            .number_slot = (size_t)option_integer(L, 2, "number_slot", 1) - 1,
                            .refusal_codes = option_copy(L, 2, "refusal_codes")});
    return 1;
}

static int new_spool(lua_State *L) {
    size_t columns = (size_t)luaL_checkinteger(L, 1);
    void **handle = new_handle(L, STAGE_CLASS);
    *handle = spool_stage_new(columns);
    return 1;
}

typedef struct {
    stage *spool;
    spool_replay_settings settings;
} replay_call;

static bool work_replay(void *state, failure *why) {
    replay_call *call = state;
    return spool_replay(call->spool, &call->settings, why);
}

static void release_replay(void *state) {
    free((void *)((replay_call *)state)->settings.rejections);
    free((void *)((replay_call *)state)->settings.stages);
}

static int replay_spool(lua_State *L) {
    static const task_kind what = {sizeof(replay_call), work_replay, .release = release_replay};
    replay_call *call = task_new(L, &what);
    spool_replay_settings *settings = &call->settings;
    call->spool = check_handle(L, 1, STAGE_CLASS);
    settings->slots = (size_t)option_integer(L, 2, "slots", 0);

    lua_getfield(L, 2, "stages");
    settings->stage_count = lua_rawlen(L, -1);
    settings->stages = memory_zeroed(settings->stage_count, sizeof(stage *));
    for (size_t i = 0; i < settings->stage_count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        settings->stages[i] = check_handle(L, -1, STAGE_CLASS);
        lua_pop(L, 1);
    }
    lua_getfield(L, 2, "rejections");
    settings->rejection_count = lua_rawlen(L, -1);
    rejection *rejections = memory_zeroed(settings->rejection_count, sizeof *rejections);
    settings->rejections = rejections;
    for (size_t i = 0; i < settings->rejection_count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        int entry = lua_gettop(L);
        rejections[i] = (rejection){(size_t)option_integer(L, entry, "row", 1) - 1,
                                    (char *)option_bytes(L, entry, "reason").data};
        lua_pop(L, 1);
    }
    lua_pop(L, 2);
    return task_start(L);
}

void bind_loading(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"loader", new_loader}, {"spool", new_spool}, {"replay_spool", replay_spool}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
