#include "core/text.h"

#include "core/memory.h"

#include <endian.h>
#include <openssl/evp.h>
#include <stdio.h>

static inline bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0U) == 0x80;
}

bool text_is_ascii(slice text) {
    const uint64_t high_bits = 0x8080808080808080U;
    size_t at = 0;
    for (uint64_t words[4]; at + sizeof words <= text.size; at += sizeof words) {
        memcpy(words, text.data + at, sizeof words);
        if ((words[0] | words[1] | words[2] | words[3]) & high_bits) return false;
    }
    while (at < text.size && (unsigned char)text.data[at] < 0x80) at++;
    return at == text.size;
}

size_t utf8_length(slice text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !is_continuation(text.data[i]);
    return count;
}

static inline char continuation(uint32_t bits) {
    return (char)(0x80U | (bits & 0x3FU));
}

static inline char *put_code_point(char *out, uint32_t code) {
    if (code < 0x80) {
        *out++ = (char)code;
        return out;
    }
    if (code < 0x800) {
        *out++ = (char)(0xC0U | code >> 6U);
    } else if (code < 0x10000) {
        *out++ = (char)(0xE0U | code >> 12U);
        *out++ = continuation(code >> 6U);
    } else {
        *out++ = (char)(0xF0U | code >> 18U);
        *out++ = continuation(code >> 12U);
        *out++ = continuation(code >> 6U);
    }
    *out++ = continuation(code);
    return out;
}

enum { VECTOR_UNITS = 8 };
typedef uint16_t unit_vector __attribute__((vector_size(2 * VECTOR_UNITS)));
typedef char ascii_vector __attribute__((vector_size(VECTOR_UNITS)));

// Converts the next few units at once, and returns how many of them were ASCII before any other.
static inline size_t narrow_ascii(const uint16_t *units, char *out) {
    unit_vector wide;
    memcpy(&wide, units, sizeof wide);
    ascii_vector narrow = __builtin_convertvector(wide, ascii_vector);
    ascii_vector is_ascii = __builtin_convertvector((wide >> 7) == 0, ascii_vector);
    memcpy(out, &narrow, sizeof narrow);
    uint64_t others = ~le64toh((uint64_t)is_ascii);
    return others ? (size_t)__builtin_ctzll(others) / 8 : VECTOR_UNITS;
}

char *utf16_put_utf8(const uint16_t *units, size_t count, char *out) {
    for (const uint16_t *end = units + count; units < end;) {
        if (*units < 0x80) {
            size_t run = narrow_ascii(units, out), left = (size_t)(end - units);
            if (run >= left) return out + left;
            if (run == VECTOR_UNITS) { // apart, so that the next load need not wait for this count
                units += VECTOR_UNITS;
                out += VECTOR_UNITS;
                continue;
            }
            units += run;
            out += run;
        }
        uint32_t code = *units++;
        if ((code & 0xF800U) == 0xD800) {
            if (code >= 0xDC00 || units == end || (*units & 0xFC00U) != 0xDC00) return NULL;
            code = 0x10000 + ((code & 0x3FFU) << 10U | (*units++ & 0x3FFU));
        }
        out = put_code_point(out, code);
    }
    return out;
}

size_t utf8_to_utf16(slice text, uint16_t *units) {
    size_t count = 0;
    for (size_t i = 0; i < text.size;) {
        uint32_t code = (unsigned char)text.data[i++];
        if (code >= 0x80) {
            unsigned more = 1U + (code >= 0xE0) + (code >= 0xF0);
            code &= 0x3FU >> more;
            for (; more && i < text.size; more--) code = code << 6U | ((unsigned char)text.data[i++] & 0x3FU);
        }
        if (code >= 0x10000) {
            units[count++] = (uint16_t)(0xD800 + ((code - 0x10000) >> 10U));
            code = 0xDC00 + (code & 0x3FFU);
        }
        units[count++] = (uint16_t)code;
    }
    return count;
}

// OpenSSL counts in int, so long values go in pieces that are whole in both encodings.
enum { BASE64_PIECE = 12 << 20 };

char *base64_put(char *out, slice bytes) {
    for (size_t at = 0; at < bytes.size; at += BASE64_PIECE)
        out += EVP_EncodeBlock((unsigned char *)out, (const unsigned char *)bytes.data + at,
                               (int)MIN(bytes.size - at, BASE64_PIECE));
    return out;
}

void base64_encode(slice bytes, buffer *out) {
    buffer_end_at(out, base64_put(buffer_reserve(out, bytes.size / 3 * 4 + 5), bytes));
}

bool base64_decode(slice text, buffer *out) {
    size_t padding = 0;
    while (padding < 2 && padding < text.size && text.data[text.size - 1 - padding] == '=') padding++;
    if (text.size % 4 || memchr(text.data, '=', text.size - padding)) return false;
    for (size_t at = 0; at < text.size; at += BASE64_PIECE) {
        size_t size = MIN(text.size - at, BASE64_PIECE);
        unsigned char *room = (unsigned char *)buffer_reserve(out, size);
        if (EVP_DecodeBlock(room, (const unsigned char *)text.data + at, (int)size) != (int)size / 4 * 3)
            return false;
        out->size += size / 4 * 3;
    }
    out->size -= padding;
    return true;
}

excerpt text_excerpt(slice text) {
    enum { SHOWN = 60 };
    excerpt shown = {{0}};
    bool valid = utf8_is_valid(text);
    size_t size = MIN(text.size, SHOWN);
    while (valid && size < text.size && is_continuation(text.data[size])) size--;
    char *put = shown.text;
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte < ' ' || byte == 0x7F || (byte >= 0x80 && !valid))
            put += snprintf(put, 5, "\\x%02X", byte);
        else
            *put++ = (char)byte;
    }
    if (size < text.size) memcpy(put, "...", 4);
    return shown;
}
