extern "C" {
#include "core/memory.h"
}

#include <new>

// Otherwise a failed `new` would abort the process or, inside simdjson, make good JSON look malformed.
void memory_watch_new(void) {
    std::set_new_handler(memory_exhausted);
}
