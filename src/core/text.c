#include "core/text.h"

#include "core/memory.h"

#include <openssl/evp.h>
#include <stdio.h>

static inline bool is_continuation(char byte) {
    return ((unsigned char)byte & 0xC0U) == 0x80;
}

size_t utf8_length(slice text) {
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) count += !is_continuation(text.data[i]);
    return count;
}

static inline char *put_code_point(char *out, uint32_t code) {
    static const uint8_t lead[] = {0, 0xC0, 0xE0, 0xF0};
    unsigned more = (unsigned)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(lead[more] | code >> (6 * more));
    while (more--) *out++ = (char)(0x80U | (code >> (6 * more) & 0x3FU));
    return out;
}

enum { VECTOR_UNITS = 8 };
typedef uint16_t unit_vector __attribute__((vector_size(2 * VECTOR_UNITS)));
typedef char ascii_vector __attribute__((vector_size(VECTOR_UNITS)));

// Converts the next few units at once, if all of them are ASCII.
static inline bool narrow_ascii(const uint16_t *units, char *out) {
    unit_vector wide;
    uint64_t halves[2];
    memcpy(&wide, units, sizeof wide);
    memcpy(halves, units, sizeof halves);
    ascii_vector narrow = __builtin_convertvector(wide, ascii_vector);
    memcpy(out, &narrow, sizeof narrow);
    return ((halves[0] | halves[1]) & 0xFF80FF80FF80FF80U) == 0;
}

bool utf16_to_utf8(const uint16_t *units, size_t count, buffer *out) {
    char *put = buffer_reserve(out, count * 3);
    for (size_t i = 0; i < count;) {
        if (units[i] < 0x80 && count - i >= VECTOR_UNITS && narrow_ascii(units + i, put)) {
            put += VECTOR_UNITS;
            i += VECTOR_UNITS;
            continue;
        }
        uint32_t code = units[i++];
        if ((code & 0xF800U) == 0xD800) {
            if (code >= 0xDC00 || i == count || (units[i] & 0xFC00U) != 0xDC00) return false;
            code = 0x10000 + ((code & 0x3FFU) << 10U | (units[i++] & 0x3FFU));
        }
        put = put_code_point(put, code);
    }
    buffer_end_at(out, put);
    return true;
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

void base64_encode(slice bytes, buffer *out) {
    for (size_t at = 0; at < bytes.size; at += BASE64_PIECE) {
        size_t size = MIN(bytes.size - at, BASE64_PIECE);
        unsigned char *room = (unsigned char *)buffer_reserve(out, size / 3 * 4 + 5);
        out->size += (size_t)EVP_EncodeBlock(room, (const unsigned char *)bytes.data + at, (int)size);
    }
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
