// The stages that work on rows.
#include "bind/bind.h"
#include "core/memory.h"
#include "filter/add_time.h"
#include "filter/convert.h"
#include "filter/rejects.h"

static int new_convert(lua_State *L) {
    void **handle = new_handle(L, STAGE_CLASS);
    failure why;
    time_format *format = option_time_format(L, 1, "format", &why);
    if (*why.message) return push_failure(L, &why);
    *handle = convert_stage_new((conversion){
        .from = option_field(L, 1, "from"),
        .to = option_field(L, 1, "to"),
        .label = option_copy(L, 1, "label"),
        .style = option_style(L, 1),
        .format = format,
        .use_pattern = option_flag(L, 1, "use_pattern"),
        .base64 = option_flag(L, 1, "base64"),
        .round = option_flag(L, 1, "round"),
        .not_null = option_flag(L, 1, "not_null"),
        .least = option_integer(L, 1, "least", INT64_MIN),
        .most = option_integer(L, 1, "most", INT64_MAX),
        .whole_digits = (int)option_integer(L, 1, "whole_digits", -1),
        .fraction_digits = (int)option_integer(L, 1, "fraction_digits", -1),
        .length = option_integer(L, 1, "length", -1),
        .byte_length = option_integer(L, 1, "byte_length", -1),
        .highest_character = (uint32_t)option_integer(L, 1, "highest_character", 0),
        .single = option_flag(L, 1, "single"),
        .no_nan = option_flag(L, 1, "no_nan"),
        .no_infinity = option_flag(L, 1, "no_infinity"),
        .no_nul = option_flag(L, 1, "no_nul"),
        .no_leap_second = option_flag(L, 1, "no_leap_second"),
    });
    return 1;
}

static int new_add_time(lua_State *L) {
    void **handle = new_handle(L, STAGE_CLASS);
    failure why;
    time_format *format = option_time_format(L, 1, "format", &why);
    if (*why.message) return push_failure(L, &why);
    *handle = add_time_stage_new((add_time_settings){
        .to = option_field(L, 1, "to"),
        .to_per_second = option_integer(L, 1, "to_per_second", 1),
        .has_column = option_flag(L, 1, "from"),
        .from = option_field(L, 1, "from"),
        .from_per_second = option_integer(L, 1, "from_per_second", 1),
        .json_key = option_copy(L, 1, "json_key"),
        .format = format,
        .first = {option_integer(L, 1, "seconds", 0), (uint32_t)option_integer(L, 1, "nanos", 0), 0},
        .span = option_integer(L, 1, "span", 1),
    });
    return 1;
}

static int new_reject_limit(lua_State *L) {
    lua_Integer allowed = luaL_checkinteger(L, 1);
    void **handle = new_handle(L, STAGE_CLASS);
    *handle = reject_limit_stage_new(allowed);
    return 1;
}

static int new_reject_reason(lua_State *L) {
    size_t slot = (size_t)luaL_checkinteger(L, 1) - 1;
    void **handle = new_handle(L, STAGE_CLASS);
    *handle = reject_reason_stage_new(slot);
    return 1;
}

static int new_host_stage(lua_State *L) {
    void **handle = new_handle(L, STAGE_CLASS);
    stage *s = memory_zeroed(1, sizeof *s);
    s->order = RUN_BY_HOST;
    *handle = s;
    return 1;
}

static int stage_close(lua_State *L) {
    stage_free(take_handle(L, 1, STAGE_CLASS));
    return 0;
}

void bind_filters(lua_State *L) {
    static const luaL_Reg methods[] = {{"close", stage_close}, {"__gc", stage_close}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"convert", new_convert},           {"add_time", new_add_time},
        {"reject_limit", new_reject_limit}, {"reject_reason", new_reject_reason},
        {"host_stage", new_host_stage},     {NULL, NULL}};
    define_class(L, STAGE_CLASS, methods);
    luaL_setfuncs(L, functions, 0);
}
