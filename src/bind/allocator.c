// Lua's memory. A filter in Lua makes a few small objects for each row, which the collector frees by the
// thousand; malloc keeps only seven of a size at hand, so they are kept here instead.
#include "bind/bind.h"

#include <stdlib.h>

#ifdef __SANITIZE_ADDRESS__
enum { MOST_SPARES = 0 }; // so that it sees a block that is used after it was freed
#else
enum { MOST_SPARES = 32768 };
#endif
enum { LARGEST_SPARE = 64 };

// Only the main thread runs Lua. Each spare block starts with a pointer to the next of its size.
static void *spares[LARGEST_SPARE + 1];
static int spare_count;

static void *allocate(void *unused, void *block, size_t old_size, size_t size) {
    (void)unused;
    if (!block && size <= LARGEST_SPARE && spares[size]) {
        block = spares[size];
        spares[size] = *(void **)block;
        spare_count--;
        return block;
    }
    if (size) return realloc(block, size);
    if (block && old_size >= sizeof(void *) && old_size <= LARGEST_SPARE && spare_count < MOST_SPARES) {
        *(void **)block = spares[old_size];
        spares[old_size] = block;
        spare_count++;
    } else {
        free(block);
    }
    return NULL;
}

void bind_allocator(lua_State *L) {
    lua_setallocf(L, allocate, NULL);
}
