// Writes the SHA-256 of each value, or its HMAC under a key, as 64 hexadecimal digits.
#pragma once

#include "core/stage.h"

// Takes over the fields' names. The key, whose data is NULL when there is none, is copied.
stage *hash_stage_new(field from, field to, slice key);
