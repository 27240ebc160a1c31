// Decimal arithmetic in 64 bits, which most amounts fit. Each function returns nothing when a number does
// not, and the Lua library then takes the long way.
#include "bind/bind.h"

enum { MOST_DIGITS = 18 };

typedef struct {
    int64_t units; // the value times ten to the power of the scale
    int scale;
} fixed;

// Reads an integer, or a short, finite decimal.
static bool to_fixed(lua_State *L, int index, fixed *value) {
    *value = (fixed){0};
    if (lua_isinteger(L, index)) {
        value->units = lua_tointeger(L, index);
        return true;
    }
    slice text = decimal_text_at(L, index);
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

static bool raise_scale(fixed *value, int scale) {
    for (; value->scale < scale; value->scale++)
        if (__builtin_mul_overflow(value->units, 10, &value->units)) return false;
    return true;
}

static int push_fixed(lua_State *L, fixed value) {
    char text[2 * MOST_DIGITS + 4], *end = text + sizeof text, *start = end;
    uint64_t rest = value.units < 0 ? -(uint64_t)value.units : (uint64_t)value.units;
    for (int place = 0; rest || place <= value.scale; place++, rest /= 10) {
        if (place && place == value.scale) *--start = '.';
        *--start = (char)('0' + rest % 10);
    }
    if (value.units < 0) *--start = '-';
    push_decimal(L, (slice){start, (size_t)(end - start)});
    return 1;
}

static bool read_aligned(lua_State *L, fixed *a, fixed *b) {
    return to_fixed(L, 1, a) && to_fixed(L, 2, b) && raise_scale(a, b->scale) && raise_scale(b, a->scale);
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
    if (!to_fixed(L, 1, &a) || !to_fixed(L, 2, &b) || __builtin_mul_overflow(a.units, b.units, &a.units))
        return 0;
    return push_fixed(L, (fixed){a.units, a.scale + b.scale});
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
        {"compare", compare}, {"round", round_to_places}, {NULL, NULL}};
    luaL_newlib(L, functions);
    lua_setfield(L, -2, "short_decimals");
}
