#include "core/bignum.h"

#include <openssl/bn.h>
#include <openssl/crypto.h>

static bool apply(char operation, BIGNUM *result, const BIGNUM *a, const BIGNUM *b, BN_CTX *context) {
    switch (operation) {
    case '+':
        return BN_add(result, a, b);
    case '-':
        return BN_sub(result, a, b);
    case '*':
        return BN_mul(result, a, b, context);
    default:
        return BN_div(result, NULL, a, b, context);
    }
}

bool bignum_calculate(char operation, const char *left, const char *right, buffer *out) {
    BIGNUM *a = NULL, *b = NULL, *result = BN_new();
    BN_CTX *context = BN_CTX_new();
    bool done = result && context && BN_dec2bn(&a, left) && BN_dec2bn(&b, right) &&
                apply(operation, result, a, b, context);
    char *digits = done ? BN_bn2dec(result) : NULL;
    done = digits != NULL;
    if (done) buffer_append_text(out, digits);
    OPENSSL_free(digits);
    BN_CTX_free(context);
    BN_free(result);
    BN_free(a);
    BN_free(b);
    return done;
}
