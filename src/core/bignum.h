// Arithmetic on whole numbers of any length, written in decimal digits.
#pragma once

#include "core/buffer.h"

// The operation is one of + - * and /, which truncates. False on a division by zero or a malformed number.
bool bignum_calculate(char operation, const char *left, const char *right, buffer *out);
