#include "util/json.h"

#include "util/text.h"

#include <float.h>
#include <math.h>

const char *field_string(const json_t *object, const char *key)
{
	const char *string = json_string_value(json_object_get(object, key));
	return string ? string : "";
}

int64_t field_integer(const json_t *object, const char *key, int64_t fallback)
{
	const json_t *value = json_object_get(object, key);
	return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool field_flag(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

json_t *field(const json_t *object, const char *key)
{
	json_t *value = json_object_get(object, key);
	return json_is_null(value) ? NULL : value;
}

json_t *json_finite(double number)
{
	if (isnan(number))
		return json_null();
	return json_real(isinf(number) ? copysign(DBL_MAX, number) : number);
}

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();
	auto_free char *valid = text_valid(text);
	return json_string(valid);
}

json_t *json_integers(const int64_t *numbers, size_t count)
{
	json_t *array = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(array, json_integer(numbers[i]));
	return array;
}
