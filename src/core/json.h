// Reading JSON objects with their numbers left as text, on simdjson.
#pragma once

#include "core/buffer.h"

typedef enum { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_NESTED } json_type;

// A string comes unescaped; any other value comes as it was written. Both views last for the call only.
typedef void json_visitor(void *context, slice key, json_type type, slice value);

// Visits the members of one object. False when the text is anything else.
bool json_each_member(slice text, json_visitor *visit, void *context);
// json_each_member does not look inside numbers and nested values. These do.
bool json_number_is_valid(slice text);
bool json_nested_is_valid(slice text, int most_levels);
