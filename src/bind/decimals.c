// Decimals in Lua, and their arithmetic in 64 bits, which most amounts fit.
//
// A decimal is a table { kind, text }. One that a filter reads from its row, or computes from such a one, is
// packed as { units, scale } instead, and the library makes its text on demand: most never need any.
#include "bind/bind.h"

enum { MOST_DIGITS = 18, FIXED_TEXT_MAX = 24 };

typedef struct {
    int64_t units; // the value times ten to the power of the scale
    int scale;
    bool packed;
} fixed;

// The metatable, which the registry holds under this variable's address: quicker to find than by a name.
static const void *decimal_class;

static void make_decimal(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, (const void *)&decimal_class);
    lua_setmetatable(L, -2);
}

static bool is_decimal(lua_State *L, int index) {
    if (!lua_getmetatable(L, index)) return false;
    bool same = lua_topointer(L, -1) == decimal_class;
    lua_pop(L, 1);
    return same;
}

static bool fixed_parse(slice text, fixed *value) {
    *value = (fixed){0};
    if (!text.size || text.size > MOST_DIGITS) return false;
    bool negative = text.data[0] == '-';
    for (size_t i = negative; i < text.size; i++) {
        if (text.data[i] == '.')
            value->scale = (int)(text.size - i - 1);
        else if (text.data[i] >= '0' && text.data[i] <= '9')
            value->units = value->units * 10 + (text.data[i] - '0');
        else
            return false;
    }
    if (negative) value->units = -value->units;
    return true;
}

// The text lasts until the next call.
static slice fixed_format(fixed value) {
    static char text[FIXED_TEXT_MAX];
    char *end = text + sizeof text, *start = end;
    uint64_t rest = value.units < 0 ? -(uint64_t)value.units : (uint64_t)value.units;
    for (int place = 0; rest || place <= value.scale; place++, rest /= 10) {
        if (place && place == value.scale) *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (value.units < 0) *--start = '-';
    return (slice){start, (size_t)(end - start)};
}

static bool unpack(lua_State *L, int index, fixed *value) {
    lua_rawgeti(L, index, 1);
    bool packed = lua_rawgeti(L, index, 2) == LUA_TNUMBER;
    *value = (fixed){lua_tointeger(L, -2), (int)lua_tointeger(L, -1), true};
    lua_pop(L, 2);
    return packed && value->scale >= 0 && value->scale <= MOST_DIGITS;
}

void push_decimal(lua_State *L, slice canonical) {
    lua_createtable(L, 0, 2);
    set_string(L, "kind", "decimal");
    lua_pushlstring(L, canonical.data, canonical.size);
    lua_setfield(L, -2, "text");
    make_decimal(L);
}

static int push_fixed(lua_State *L, fixed value) {
    if (!value.packed) {
        push_decimal(L, fixed_format(value));
        return 1;
    }
    lua_createtable(L, 2, 0);
    lua_pushinteger(L, value.units);
    lua_rawseti(L, -2, 1);
    lua_pushinteger(L, value.scale);
    lua_rawseti(L, -2, 2);
    make_decimal(L);
    return 1;
}

bool push_packed_decimal(lua_State *L, slice canonical) {
    fixed value;
    if (!fixed_parse(canonical, &value) || !value.scale) return false;
    value.packed = true;
    return push_fixed(L, value);
}

slice decimal_text_at(lua_State *L, int index) {
    fixed value;
    if (!is_decimal(L, index)) return (slice){NULL, 0};
    return unpack(L, index, &value) ? fixed_format(value) : option_bytes(L, index, "text");
}

static int text_of(lua_State *L) {
    fixed value;
    if (!is_decimal(L, 1) || !unpack(L, 1, &value)) return 0;
    slice text = fixed_format(value);
    lua_pushlstring(L, text.data, text.size);
    return 1;
}

// The functions below return nothing when a number does not fit, and the library then takes the long way.

// Reads an integer, or a short, finite decimal.
static bool to_fixed(lua_State *L, int index, fixed *value) {
    if (lua_isinteger(L, index)) {
        *value = (fixed){.units = lua_tointeger(L, index)};
        return true;
    }
    return is_decimal(L, index) &&
           (unpack(L, index, value) || fixed_parse(option_bytes(L, index, "text"), value));
}

static bool read_operands(lua_State *L, fixed *a, fixed *b) {
    if (!to_fixed(L, 1, a) || !to_fixed(L, 2, b)) return false;
    a->packed |= b->packed;
    return true;
}

static bool raise_scale(fixed *value, int scale) {
    for (; value->scale < scale; value->scale++)
        if (__builtin_mul_overflow(value->units, 10, &value->units)) return false;
    return true;
}

static bool read_aligned(lua_State *L, fixed *a, fixed *b) {
    return read_operands(L, a, b) && raise_scale(a, b->scale) && raise_scale(b, a->scale);
}

static int add(lua_State *L) {
    fixed a, b;
    if (!read_aligned(L, &a, &b) || __builtin_add_overflow(a.units, b.units, &a.units)) return 0;
    return push_fixed(L, a);
}

static int subtract(lua_State *L) {
    fixed a, b;
    if (!read_aligned(L, &a, &b) || __builtin_sub_overflow(a.units, b.units, &a.units)) return 0;
    return push_fixed(L, a);
}

static int multiply(lua_State *L) {
    fixed a, b;
    if (!read_operands(L, &a, &b) || __builtin_mul_overflow(a.units, b.units, &a.units)) return 0;
    a.scale += b.scale;
    return a.scale <= MOST_DIGITS ? push_fixed(L, a) : 0;
}

static int compare(lua_State *L) {
    fixed a, b;
    if (!read_aligned(L, &a, &b)) return 0;
    lua_pushinteger(L, (a.units > b.units) - (a.units < b.units));
    return 1;
}

static int round_to_places(lua_State *L) {
    fixed value;
    lua_Integer places = luaL_checkinteger(L, 2);
    if (places < 0 || places > MOST_DIGITS || !to_fixed(L, 1, &value) || !raise_scale(&value, (int)places))
        return 0;
    int64_t last_dropped = 0;
    for (; value.scale > places; value.scale--, value.units /= 10) last_dropped = value.units % 10;
    value.units += last_dropped / 5; // one away from zero, from a half on
    return push_fixed(L, value);
}

void bind_decimals(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"add", add},         {"subtract", subtract},     {"multiply", multiply},
        {"compare", compare}, {"round", round_to_places}, {"text_of", text_of},
        {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_setfield(L, -2, "short_decimals");
    lua_newtable(L);
    set_string(L, "__name", "decimal");
    decimal_class = lua_topointer(L, -1);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, (const void *)&decimal_class);
    lua_setfield(L, -2, "decimal_class");
}
