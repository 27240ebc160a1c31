#include "fuzz.h"

#include "core/decimal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice text = {(const char *)data, size};
    fuzz_round_trip(text, KIND_INTEGER);
    fuzz_round_trip(text, KIND_FLOAT);
    fuzz_round_trip(text, KIND_DECIMAL);

    buffer canonical = {0}, rounded = {0};
    if (decimal_parse(text, (int)(size % 5), &canonical) && decimal_is_finite(buffer_from(&canonical, 0))) {
        slice value = buffer_from(&canonical, 0);
        double real;
        decimal_to_double(value, &real);
        decimal_round(value, 2, &rounded);
        bool unchanged = decimal_compare(value, buffer_from(&rounded, 0)) == 0;
        require(unchanged == (decimal_split(value).fraction.size <= 2));
    }
    buffer_free(&canonical);
    buffer_free(&rounded);
    return 0;
}
