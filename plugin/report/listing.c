#include "report/listing.h"

#include "capture/folder.h"
#include "capture/load.h"
#include "util/map.h"

#include <ctype.h>
#include <string.h>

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

static void read_parameters(struct listing *listing)
{
	const char *source = listing->source;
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
		*list_add(listing->parameters) = xstrdup(last ? last : "");
	}
}

// Whose work each variable and buffer is, as far as the lines below say.
struct owner {
	int64_t op;
	const char *value;
};

struct owners {
	struct map by_name;
	LIST(struct owner) all;
};

// Returns its position.
static int64_t add_owner(struct owners *owners, int64_t op, const char *value)
{
	*list_add(owners->all) = (struct owner){ op, value };
	return (int64_t)owners->all.count - 1;
}

static void own_buffers(struct owners *owners, const struct listing *listing)
{
	foreach (store, listing->launch->stores) {
		char **name = list_at(listing->parameters, store->argument);
		if (name && is_output(*name) && map_get(&owners->by_name, *name) < 0)
			map_set(&owners->by_name, *name,
				add_owner(owners, store->op, store->value));
	}
}

// A tap lies on a later line than its variable, or on the same one. A computation beats a read.
static void place_taps(struct listing *listing)
{
	foreach (tap, listing->launch->taps) {
		size_t line = listing_definition(listing, tap->variable, (size_t)tap->line);
		struct listing_line *about = line ? &listing->about[line - 1] : NULL;
		if (about && (!about->tap || (about->tap->read && !tap->read)))
			about->tap = tap;
	}
}

static void attribute_line(struct listing_line *about, const char *line, struct owners *owners)
{
	int64_t owner = map_get(&owners->by_name, about->variable);
	int64_t tapped = about->tap ? add_owner(owners, about->tap->op, about->tap->value) : -1;
	bool loads = strstr(line, "_ptr") || strstr(line, "local_buffer") || strstr(line, "load");
	// A load is the reader's work, and says which value the buffer held.
	if (about->tap && !(loads && about->tap->read && owner >= 0))
		owner = tapped;
	const struct owner *known = list_at(owners->all, owner);
	if (known) {
		about->op = known->op;
		about->value = known->value;
	}
	bool declares = false;
	bool first = true;
	for (const char *at = line;; first = false) {
		auto_free char *word = next_word(&at);
		if (!word)
			break;
		declares |= first && !is_temporary(word) && is_temporary(about->variable);
		if (known && is_temporary(word))
			map_set(&owners->by_name, word, owner);
		else if (is_output(word) && about->tap)
			map_set(&owners->by_name, word, tapped);
	}
	// Each loop uses the same names afresh.
	if (declares)
		map_remove(&owners->by_name, about->variable);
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

static void attribute(struct listing *listing)
{
	lines_init(&listing->lines, listing->source);
	read_parameters(listing);
	listing->about = xcalloc(listing->lines.count, sizeof(*listing->about));
	for (size_t i = 0; i < listing->lines.count; i++) {
		listing->about[i].op = -1;
		if (!listing->call_line)
			listing->about[i].variable = target_of(listing->lines.items[i]);
	}
	if (!listing->launch)
		return;
	place_taps(listing);
	struct owners owners = { 0 };
	own_buffers(&owners, listing);
	for (size_t i = listing->lines.count; i-- > 0;)
		if (listing->about[i].variable)
			attribute_line(&listing->about[i], listing->lines.items[i], &owners);
	map_deinit(&owners.by_name);
	free(owners.all.items);
	for (size_t i = 0; i < listing->lines.count; i++)
		if (listing->about[i].variable && is_output(listing->about[i].variable))
			attribute_store(listing, i + 1);
}

struct error *listing_init(struct listing *listing, const char *capture,
			   const struct report *report, struct call_key call, int64_t launch)
{
	*listing = (struct listing){ 0 };
	const struct graph_code *code = report_code(report, call);
	const struct kernel_file *kernel = code ? list_at(code->launches, launch) : NULL;
	if (!kernel)
		return error_format("no kernel was seen to compute it");
	auto_buffer struct buffer text = { 0 };
	TRY(folder_read_inside(capture, *kernel->path ? kernel->path : code->wrapper, &text));
	listing->name = kernel->name;
	listing->kind = kernel->kind;
	listing->source = buffer_take(&text);
	listing->arena = arena_create(NULL);
	listing->origins = capture_load_origins(capture, code, listing->arena);
	listing->launch = list_at(listing->origins.launches, launch);
	if (!*kernel->path)
		listing->call_line = listing->launch ? (size_t)listing->launch->line : 1;
	attribute(listing);
	return NULL;
}

void listing_init_source(struct listing *listing, const char *source,
			 const struct launch_origins *launch)
{
	*listing = (struct listing){ .name = "", .source = xstrdup(source), .launch = launch };
	attribute(listing);
}

void listing_deinit(struct listing *listing)
{
	for (size_t i = 0; listing->about && i < listing->lines.count; i++)
		free(listing->about[i].variable);
	free(listing->about);
	lines_deinit(&listing->lines);
	free(listing->source);
	lines_deinit(&listing->parameters);
	arena_release(listing->arena);
	*listing = (struct listing){ 0 };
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
	if (listing->launch)
		foreach (tap, listing->launch->taps)
			if (strcmp(tap->value, value) == 0)
				return listing_definition(listing, tap->variable,
							  (size_t)tap->line);
	return 0;
}

size_t listing_entry(const struct listing *listing)
{
	for (size_t i = 0; i < listing->lines.count; i++)
		if (strstr(listing->lines.items[i], " kernel(") ||
		    strncmp(listing->lines.items[i], "def ", strlen("def ")) == 0)
			return i + 1;
	return 0;
}

// Triton's decorator names every parameter too.
static bool mentions(const char *line, const char *name)
{
	for (const char *at = line; *name && (at = strstr(at, name)); at++)
		if ((at == line || at[-1] != '_') && !isdigit((unsigned char)at[strlen(name)]))
			return !strstr(line, "_meta={");
	return false;
}

size_t listing_next_use(const struct listing *listing, const char *parameter, size_t line)
{
	bool declared = line > 0;
	while (line < listing->lines.count) {
		if (!mentions(listing->lines.items[line++], parameter))
			continue;
		if (declared)
			return line;
		declared = true;
	}
	return 0;
}

int64_t listing_worker(const struct listing *listing, size_t line)
{
	const struct listing_line *about = &listing->about[line - 1];
	return about->tap && about->tap->read ? about->tap->reader : about->op;
}
