#include "filter/hash.h"

#include "core/memory.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>

typedef struct {
    stage stage;
    field from, to;
    buffer key; // its data is NULL when there is none
} hash_stage;

// One of the two is set. Making a context costs more than many digests, so one serves a whole batch.
typedef struct {
    EVP_MD_CTX *plain;
    EVP_MAC_CTX *keyed;
} hasher;

static bool hasher_start(hasher *h, const buffer *key) {
    if (!key->data) {
        h->plain = EVP_MD_CTX_new();
        return h->plain && EVP_DigestInit_ex2(h->plain, EVP_sha256(), NULL);
    }
    EVP_MAC *hmac = EVP_MAC_fetch(NULL, "HMAC", NULL);
    h->keyed = hmac ? EVP_MAC_CTX_new(hmac) : NULL;
    EVP_MAC_free(hmac);
    const OSSL_PARAM settings[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, "SHA256", 0),
                                   OSSL_PARAM_construct_end()};
    return h->keyed && EVP_MAC_init(h->keyed, (const unsigned char *)key->data, key->size, settings);
}

static bool hasher_digest(const hasher *h, slice value, unsigned char digest[SHA256_DIGEST_LENGTH]) {
    if (h->plain)
        return EVP_DigestInit_ex2(h->plain, NULL, NULL) &&
               EVP_DigestUpdate(h->plain, value.data, value.size) &&
               EVP_DigestFinal_ex(h->plain, digest, NULL);
    return EVP_MAC_init(h->keyed, NULL, 0, NULL) &&
           EVP_MAC_update(h->keyed, (const unsigned char *)value.data, value.size) &&
           EVP_MAC_final(h->keyed, digest, &(size_t){0}, SHA256_DIGEST_LENGTH);
}

// Arithmetic, unlike a table of digits, lets the compiler do many at once.
static inline char hex_digit(unsigned char nibble) {
    return (char)(nibble + (nibble < 10 ? '0' : 'a' - 10));
}

static void set_hex(column *c, size_t row, const unsigned char digest[SHA256_DIGEST_LENGTH]) {
    char digits[2 * SHA256_DIGEST_LENGTH];
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
        digits[2 * i] = hex_digit(digest[i] >> 4U);
        digits[2 * i + 1] = hex_digit(digest[i] & 15U);
    }
    column_set_bytes(c, row, (slice){digits, sizeof digits});
}

static slice bytes_to_hash(const column *c, size_t row, buffer *scratch) {
    if (kind_has_bytes(c->kind)) return column_bytes(c, row);
    scratch->size = 0;
    column_format(c, row, STYLE_ISO, scratch);
    return buffer_from(scratch, 0);
}

static bool hash(stage *self, batch *b, failure *why) {
    const hash_stage *rule = (hash_stage *)self;
    const column *from = &b->columns[rule->from.slot];
    column *to = batch_start_column(b, &rule->to);
    memset(to->nulls, true, b->rows);
    hasher h = {0};
    buffer scratch = {0};
    bool working = hasher_start(&h, &rule->key);
    for (size_t row = 0; working && row < b->rows; row++) {
        if (!batch_has_value(b, from, row)) continue;
        unsigned char digest[SHA256_DIGEST_LENGTH];
        working = hasher_digest(&h, bytes_to_hash(from, row, &scratch), digest);
        if (working) set_hex(to, row, digest);
    }
    EVP_MD_CTX_free(h.plain);
    EVP_MAC_CTX_free(h.keyed);
    buffer_free(&scratch);
    return working || fail(why, "OpenSSL could not compute SHA-256");
}

static void release(stage *self) {
    hash_stage *rule = (hash_stage *)self;
    free(rule->from.name);
    free(rule->to.name);
    buffer_free(&rule->key);
}

stage *hash_stage_new(field from, field to, slice key) {
    hash_stage *self = memory_zeroed(1, sizeof *self);
    *self = (hash_stage){
        .stage = {.order = RUN_ANY_ORDER, .run = hash, .release = release}, .from = from, .to = to};
    if (key.data) buffer_append(&self->key, key.data, key.size);
    return &self->stage;
}
