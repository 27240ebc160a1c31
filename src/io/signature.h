// Signatures for logins, through OpenSSL.
#pragma once

#include "core/buffer.h"
#include "core/failure.h"

typedef struct {
    unsigned char bytes[2048]; // enough for OpenSSL's largest RSA key
    size_t size;
} signature;

// RSASSA-PKCS1-v1_5 with SHA-256, by a private key in PEM that has no passphrase.
bool sign_rs256(slice pem, slice message, signature *out, failure *why);
