#include "report/listing.h"

#include "capture/folder.h"

#include <ctype.h>
#include <string.h>

const json_t *report_code(const json_t *report, const json_t *place)
{
	const json_t *found = NULL;
	size_t i;
	json_t *code;
	json_array_foreach (field(report, "code"), i, code)
		if (json_equal(field(code, "graph"), field(place, "graph")) &&
		    json_equal(field(code, "phase"), field(place, "phase")))
			found = code;
	return found;
}

static size_t word_length(const char *text)
{
	size_t length = 0;
	while (isalnum((unsigned char)text[length]) || text[length] == '_')
		length++;
	return length;
}

// The next identifier at or after `*at`, which moves past it. NULL at the end.
static char *next_word(const char **at)
{
	while (**at && !word_length(*at))
		++*at;
	size_t length = word_length(*at);
	*at += length;
	return length ? xasprintf("%.*s", (int)length, *at - length) : NULL;
}

static bool is_output(const char *word)
{
	return strstr(word, "out_ptr") || strstr(word, "local_buffer");
}

static bool is_temporary(const char *word)
{
	return strstr(word, "tmp") != NULL;
}

// What a line writes: the temporary before its "=", or else the first buffer that it names.
static char *target_of(const char *line)
{
	const char *assigns = strstr(line, " = ");
	if (strstr(line, "* out_ptr") || strstr(line, "* in_out_ptr") || strstr(line, "def ") ||
	    strchr(line, '#') || strstr(line, "_meta={"))
		return NULL;
	for (const char *at = line;;) {
		auto_free char *word = next_word(&at);
		if (!word || (assigns && at > assigns))
			return NULL;
		if (is_output(word) || (assigns && is_temporary(word)))
			return take(word);
	}
}

json_t *listing_parameters(const struct listing *listing)
{
	const char *source = listing->source;
	json_t *names = json_array();
	const char *start = strstr(source, " kernel(");
	const char *heuristic = strstr(source, "@triton_heuristics");
	start = heuristic ? strstr(heuristic, "\ndef ") : start;
	start = start ? strchr(start, '(') : NULL;
	auto_free char *list = start ? xasprintf("%.*s", (int)strcspn(start, ")"), start) : NULL;
	char *rest = list;
	for (const char *parameter; (parameter = strsep(&rest, ","));) {
		auto_free char *last = NULL;
		for (char *word; (word = next_word(&parameter));) {
			free(last);
			last = word;
		}
		json_array_append_new(names, json_text(last));
	}
	return names;
}

// An owner is a tap or a store: an object with an "op" and a "value".
static json_t *owners_of_buffers(const struct listing *listing)
{
	json_t *owners = json_object();
	auto_json json_t *parameters = listing_parameters(listing);
	size_t i;
	json_t *store;
	json_array_foreach (field(listing->launch, "stores"), i, store) {
		const char *name = json_string_value(
			json_array_get(parameters, (size_t)field_integer(store, "argument", -1)));
		if (name && is_output(name) && !field(owners, name))
			json_object_set(owners, name, store);
	}
	return owners;
}

// A tap lies on a later line than its variable, or on the same one. A computation beats a read.
static void place_taps(struct listing *listing)
{
	size_t i;
	json_t *tap;
	json_array_foreach (field(listing->launch, "taps"), i, tap) {
		size_t line = listing_definition(listing, field_string(tap, "variable"),
						 (size_t)field_integer(tap, "line", 0));
		struct listing_line *about = line ? &listing->about[line - 1] : NULL;
		if (about &&
		    (!about->tap || (field_flag(about->tap, "read") && !field_flag(tap, "read"))))
			about->tap = tap;
	}
}

static void attribute_line(struct listing_line *about, const char *line, json_t *owners)
{
	json_t *owner = field(owners, about->variable);
	bool loads = strstr(line, "_ptr") || strstr(line, "local_buffer") || strstr(line, "load");
	// A load is the reader's work, and says which value the buffer held.
	if (about->tap && !(loads && field_flag(about->tap, "read") && owner))
		owner = (json_t *)about->tap;
	if (owner) {
		about->op = field_integer(owner, "op", -1);
		about->value = field_string(owner, "value");
	}
	bool declares = false;
	bool first = true;
	for (const char *at = line;; first = false) {
		auto_free char *word = next_word(&at);
		if (!word)
			break;
		declares |= first && !is_temporary(word) && is_temporary(about->variable);
		if (owner && is_temporary(word))
			json_object_set(owners, word, owner);
		else if (is_output(word) && about->tap)
			json_object_set(owners, word, (json_t *)about->tap);
	}
	// Each loop uses the same names afresh.
	if (declares)
		json_object_del(owners, about->variable);
}

// A store to a buffer that holds no known value belongs with what it stores.
static void attribute_store(struct listing *listing, size_t line)
{
	struct listing_line *about = &listing->about[line - 1];
	for (const char *at = listing->lines.items[line - 1]; !about->value;) {
		auto_free char *word = next_word(&at);
		if (!word)
			return;
		size_t source =
			is_temporary(word) ? listing_definition(listing, word, line - 1) : 0;
		if (source) {
			about->op = listing->about[source - 1].op;
			about->value = listing->about[source - 1].value;
		}
	}
}

void listing_attribute(struct listing *listing)
{
	listing->about = xcalloc(listing->lines.count, sizeof(*listing->about));
	for (size_t i = 0; i < listing->lines.count; i++) {
		listing->about[i].op = -1;
		if (!listing->call_line)
			listing->about[i].variable = target_of(listing->lines.items[i]);
	}
	place_taps(listing);
	auto_json json_t *owners = owners_of_buffers(listing);
	for (size_t i = listing->lines.count; i-- > 0;)
		if (listing->about[i].variable)
			attribute_line(&listing->about[i], listing->lines.items[i], owners);
	for (size_t i = 0; i < listing->lines.count; i++)
		if (listing->about[i].variable && is_output(listing->about[i].variable))
			attribute_store(listing, i + 1);
}

json_t *listing_load_origins(const char *capture, const json_t *code)
{
	auto_buffer struct buffer text = { 0 };
	auto_error struct error *err =
		folder_read_inside(capture, field_string(code, "origins"), &text);
	return err ? NULL : json_loadb(buffer_text(&text), text.length, 0, NULL);
}

struct error *listing_init(struct listing *listing, const char *capture, const json_t *report,
			   const json_t *place)
{
	*listing = (struct listing){ 0 };
	const json_t *code = report_code(report, place);
	size_t number = (size_t)field_integer(place, "launch", -1);
	const json_t *launch = json_array_get(field(code, "launches"), number);
	if (!launch)
		return error_format("no kernel was seen to compute it");
	bool has_source = field(launch, "path") != NULL;
	auto_buffer struct buffer text = { 0 };
	TRY(folder_read_inside(
		capture, has_source ? field_string(launch, "path") : field_string(code, "wrapper"),
		&text));
	listing->name = field_string(launch, "name");
	listing->kind = field_string(launch, "kind");
	listing->source = buffer_take(&text);
	lines_init(&listing->lines, listing->source);
	listing->origins = listing_load_origins(capture, code);
	listing->launch = json_array_get(field(listing->origins, "launches"), number);
	if (!has_source)
		listing->call_line = (size_t)field_integer(listing->launch, "line", 1);
	listing_attribute(listing);
	return NULL;
}

void listing_deinit(struct listing *listing)
{
	for (size_t i = 0; listing->about && i < listing->lines.count; i++)
		free(listing->about[i].variable);
	free(listing->about);
	lines_deinit(&listing->lines);
	free(listing->source);
	json_decref(listing->origins);
	*listing = (struct listing){ 0 };
}

const json_t *listing_op(const struct listing *listing, int64_t op)
{
	const json_t *described = json_array_get(field(listing->origins, "ops"), (size_t)op);
	return json_is_object(described) ? described : NULL;
}

size_t listing_definition(const struct listing *listing, const char *variable, size_t line)
{
	int closed = 0; // the blocks that we are inside, and that ended before the given line
	for (line = line > listing->lines.count ? 0 : line; line > 0; line--) {
		const char *written = listing->about[line - 1].variable;
		if (!closed && written && strcmp(written, variable) == 0)
			break;
		const char *text = listing->lines.items[line - 1];
		for (size_t at = strlen(text); at-- > 0;)
			closed += (text[at] == '}') - (text[at] == '{' && closed);
	}
	return line;
}

size_t listing_holder(const struct listing *listing, const char *value)
{
	size_t i;
	json_t *tap;
	json_array_foreach (field(listing->launch, "taps"), i, tap)
		if (strcmp(field_string(tap, "value"), value) == 0)
			return listing_definition(listing, field_string(tap, "variable"),
						  (size_t)field_integer(tap, "line", 0));
	return 0;
}
