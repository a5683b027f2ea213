// Conveniences over jansson. The readers accept a missing or mistyped field, and NULL.
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define auto_json __attribute__((cleanup(json_decrefp)))

// "" where there is no such string. Borrowed from `object`.
const char *field_string(const json_t *object, const char *key);
int64_t field_integer(const json_t *object, const char *key, int64_t fallback);
bool field_flag(const json_t *object, const char *key);
// NULL where the field is missing or null. Borrowed from `object`.
json_t *field(const json_t *object, const char *key);

// JSON has no infinity or NaN: infinities become the largest double, and NaN becomes null.
json_t *json_finite(double number);
// Bytes that are not UTF-8 become U+FFFD. NULL becomes null.
json_t *json_text(const char *text);
json_t *json_integers(const int64_t *numbers, size_t count);
