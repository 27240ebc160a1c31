#include "core/memory.h"
#include "db/odbc/odbc.h"

#include <stdlib.h>

void odbc_arrays_resize(odbc_arrays *arrays, size_t count) {
    for (size_t i = 0; i < arrays->count; i++) {
        free(arrays->items[i].data);
        free(arrays->items[i].lengths);
    }
    free(arrays->items);
    *arrays = (odbc_arrays){count ? memory_zeroed(count, sizeof *arrays->items) : NULL, count};
}

void odbc_array_allocate(odbc_array *array, size_t rows) {
    array->data = memory_resize(array->data, rows * array->width + BUFFER_STEP, 1);
    array->lengths = memory_resize(array->lengths, rows, sizeof *array->lengths);
}
