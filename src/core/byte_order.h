// Big-endian integers, as msgpack and PostgreSQL write them.
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

// Writes the low `size` bytes of the value (1 to 8) and returns the end.
static inline char *put_big_endian(char *out, uint64_t value, size_t size) {
    uint64_t swapped = htobe64(value << (64 - 8 * size));
    memcpy(out, &swapped, size);
    return out + size;
}

static inline uint64_t get_big_endian(const char *in, size_t size) {
    uint64_t swapped = 0;
    memcpy(&swapped, in, size);
    return be64toh(swapped) >> (64 - 8 * size);
}

static inline int64_t get_big_endian_signed(const char *in, size_t size) {
    return (int64_t)(get_big_endian(in, size) << (64 - 8 * size)) >> (64 - 8 * size);
}

static inline uint64_t bits_of_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_bits(uint64_t bits) {
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
