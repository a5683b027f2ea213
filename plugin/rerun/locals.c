#include "rerun/locals.h"

#include "report/numbers.h"
#include "util/buffer.h"

#include <ctype.h>
#include <string.h>

static const struct {
	const char *spelling;
	const char *dtype;
} element_types[] = {
	{ "float", "float32" },
	{ "double", "float64" },
	{ "bool", "bool" },
	{ "c10::Half", "float16" },
	{ "c10::BFloat16", "bfloat16" },
	{ "unsigned char", "uint8" },
	{ "uint8_t", "uint8" },
	{ "signed char", "int8" },
	{ "int8_t", "int8" },
	{ "short", "int16" },
	{ "int16_t", "int16" },
	{ "int", "int32" },
	{ "int32_t", "int32" },
	{ "long", "int64" },
	{ "int64_t", "int64" },
	{ "unsigned int", "uint32" },
	{ "unsigned long", "uint64" },
};

// Vectorized<T>, VectorizedN<T, n> and VecMask<T, n> are each just an array of T.
static void read_type(struct local *local, const char *type)
{
	const char *opens = strchr(type, '<');
	auto_free char *outer = xasprintf("%.*s", opens ? (int)(opens - type) : 0, type);
	local->is_mask = strstr(outer, "VecMask") != NULL;
	if (opens && !local->is_mask && !strstr(outer, "Vectorized"))
		return;
	const char *element = opens ? opens + 1 : type;
	if (strncmp(element, "const ", strlen("const ")) == 0)
		element += strlen("const ");
	size_t length = strcspn(element, ",>");
	for (size_t i = 0; i < ARRAY_SIZE(element_types); i++)
		if (strncmp(element_types[i].spelling, element, length) == 0 &&
		    !element_types[i].spelling[length])
			local->dtype = dtype_by_name(element_types[i].dtype);
}

static bool is_index(const char *name)
{
	return (name[0] == 'x' && isdigit((unsigned char)name[1])) || strncmp(name, "ks", 2) == 0;
}

static int by_position(const void *a, const void *b)
{
	const struct local *first = a;
	const struct local *second = b;
	if (first->origin != second->origin)
		return (uintptr_t)first->origin < (uintptr_t)second->origin ? -1 : 1;
	return strverscmp(first->name, second->name);
}

static bool locals_have(const struct locals *locals, const char *name)
{
	for (size_t i = 0; i < locals->count; i++)
		if (strcmp(locals->items[i].name, name) == 0)
			return true;
	return false;
}

void locals_init(struct locals *locals, const struct mi_value *variables,
		 const struct listing *listing, size_t line)
{
	*locals = (struct locals){ 0 };
	for (size_t i = 0; variables && i < variables->n_items; i++) {
		const char *name = mi_string(&variables->items[i], "name");
		const char *type = mi_string(&variables->items[i], "type");
		size_t defined = strstr(name, "tmp") ? listing_definition(listing, name, line) : 0;
		// The innermost of two with one name comes first. A lambda has nothing to show.
		if ((!defined && !is_index(name)) || locals_have(locals, name) ||
		    strstr(type, "lambda") || strstr(type, "{...}"))
			continue;
		struct local *local = append(locals->items, locals->count);
		local->name = xstrdup(name);
		local->origin = defined ? &listing->about[defined - 1] : NULL;
		read_type(local, type);
	}
	if (locals->count)
		qsort(locals->items, locals->count, sizeof(*locals->items), by_position);
}

void locals_init_probed(struct locals *locals, const struct located_message *found,
			const struct listing *listing)
{
	*locals = (struct locals){ 0 };
	foreach (variable, found->variables) {
		const char *name = variable->name;
		struct numbers bytes = variable->bytes;
		const struct dtype *dtype = dtype_by_name(variable->dtype);
		size_t defined = listing_definition(listing, name, (size_t)found->line);
		if (!dtype || (!defined && strstr(name, "tmp")))
			continue;
		struct local *local = append(locals->items, locals->count);
		*local = (struct local){ .name = xstrdup(name),
					 .origin = defined ? &listing->about[defined - 1] : NULL,
					 .dtype = dtype,
					 .bytes = xcalloc(bytes.count, 1),
					 .lanes = bytes.count / dtype->size };
		for (size_t at = 0; at < bytes.count; at++)
			local->bytes[at] = (char)bytes.items[at];
	}
	if (locals->count)
		qsort(locals->items, locals->count, sizeof(*locals->items), by_position);
}

void locals_deinit(struct locals *locals)
{
	for (size_t i = 0; i < locals->count; i++) {
		free(locals->items[i].name);
		free(locals->items[i].bytes);
		free(locals->items[i].text);
	}
	free(locals->items);
	*locals = (struct locals){ 0 };
}

static struct number_text lane_in_words(const struct local *local, size_t lane)
{
	long double value = dtype_read(local->dtype, local->bytes + lane * local->dtype->size);
	if (local->is_mask)
		return value == 0 ? (struct number_text){ "0" } : (struct number_text){ "1" };
	return number_in_full(local->dtype, value);
}

char *local_in_words(const struct local *local, int64_t lane)
{
	if (!local->lanes)
		return xstrdup(local->text ? local->text : "?");
	size_t chosen = local->lanes > 1 ? (size_t)lane : SIZE_MAX;
	struct buffer words = { 0 };
	for (size_t at = 0, end; at < local->lanes; at = end) {
		struct number_text number = lane_in_words(local, at);
		for (end = at + 1; end < local->lanes && at != chosen && end != chosen &&
				   strcmp(lane_in_words(local, end).text, number.text) == 0;)
			end++;
		if (end - at < 4)
			end = at + 1;
		buffer_printf(&words, at == chosen ? "%s[%s]" : "%s%s", at ? " " : "", number.text);
		if (end - at > 1)
			buffer_printf(&words, " (%zu times)", end - at);
	}
	return buffer_take(&words);
}
