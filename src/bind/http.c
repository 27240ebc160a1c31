#include "io/http.h"
#include "bind/bind.h"
#include "core/memory.h"
#include "io/output.h"
#include "io/signature.h"

#include <stdlib.h>

typedef struct {
    http_request request;
    http_reply reply;
} call;

static bool work(void *state, failure *why) {
    call *c = state;
    return http_send(&c->request, &c->reply, why);
}

static int push_reply(lua_State *L, void *state) {
    http_reply *reply = &((call *)state)->reply;
    lua_pushinteger(L, reply->status);
    lua_pushlstring(L, reply->headers.data, reply->headers.size);
    lua_pushlstring(L, reply->body.data, reply->body.size);
    return 3;
}

static void cancel(void *state) {
    ((call *)state)->request.cancelled = true;
}

static void release(void *state) {
    call *c = state;
    free((void *)c->request.headers);
    buffer_free(&c->reply.headers);
    buffer_free(&c->reply.body);
}

static int send_request(lua_State *L) {
    static const task_kind what = {sizeof(call), work, push_reply, cancel, release};
    http_request *request = &((call *)task_new(L, &what))->request;
    request->method = option_string(L, 1, "method", "GET");
    request->url = option_string(L, 1, "url", "");
    request->body = option_bytes(L, 1, "body");
    request->body_fd = (int)option_integer(L, 1, "body_fd", -1);
    request->body_size = option_integer(L, 1, "body_size", 0);
    request->proxy = option_string(L, 1, "proxy", NULL);
    request->ca_file = option_string(L, 1, "ca_file", NULL);
    request->connect_timeout = option_integer(L, 1, "connect_timeout", 0);
    request->stall_timeout = option_integer(L, 1, "stall_timeout", 0);
    request->reply_limit = (size_t)option_integer(L, 1, "reply_limit", 0);
    request->reply_fd = (int)option_integer(L, 1, "reply_fd", -1);
    lua_getfield(L, 1, "headers");
    size_t count = lua_rawlen(L, -1);
    request->headers = memory_zeroed(count + 1, sizeof *request->headers);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(L, -1, (lua_Integer)i + 1);
        request->headers[i] = luaL_checkstring(L, -1);
        lua_pop(L, 1);
    }
    lua_pop(L, 1);
    return task_start(L);
}

static int parse_date(lua_State *L) {
    int64_t seconds = http_parse_date(luaL_checkstring(L, 1));
    lua_pushinteger(L, seconds);
    return seconds >= 0;
}

static int scratch_file(lua_State *L) {
    failure why;
    int fd = open_scratch_file(&why);
    if (fd < 0) return push_failure(L, &why);
    lua_pushinteger(L, fd);
    return 1;
}

static int sign(lua_State *L) {
    signature made;
    failure why;
    if (!sign_rs256(option_bytes(L, 1, "key"), option_bytes(L, 1, "message"), &made, &why))
        return push_failure(L, &why);
    lua_pushlstring(L, (const char *)made.bytes, made.size);
    return 1;
}

void bind_http(lua_State *L) {
    static const luaL_Reg functions[] = {{"http", send_request},
                                         {"http_date", parse_date},
                                         {"scratch_file", scratch_file},
                                         {"sign_rs256", sign},
                                         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
