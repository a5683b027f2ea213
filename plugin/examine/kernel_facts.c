#include "examine/kernel_facts.h"

#include "report/listing.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

static void open_listing(struct listing *listing, const json_t *about)
{
	*listing = (struct listing){ .source = xstrdup(field_string(about, "source")),
				     .launch = about };
	lines_init(&listing->lines, listing->source);
	listing_attribute(listing);
}

static json_t *ops_in(struct graphs *graphs, const json_t *launch)
{
	const struct phase *phase = graphs_find(graphs, launch);
	size_t count = json_array_size(phase ? phase->graph->ops : NULL);
	auto_free bool *present = xcalloc(count, sizeof(*present));
	for (int stores = 0; stores < 2; stores++) {
		size_t i;
		json_t *item;
		json_array_foreach (
			field(graphs_launch(graphs, launch), stores ? "stores" : "taps"), i,
			item) {
			size_t op = (size_t)field_integer(
				item, field_flag(item, "read") ? "reader" : "op", -1);
			if (op < count)
				present[op] = true;
		}
	}
	json_t *ops = json_array();
	for (size_t op = 0; op < count; op++)
		if (present[op])
			json_array_append_new(ops, graphs_place(graphs, launch, (int64_t)op));
	return ops;
}

json_t *kernel_finding(struct graphs *graphs, const char *verdict, const json_t *launch)
{
	auto_json json_t *place = graphs_place(graphs, launch, -1);
	json_t *finding = json_pack("{s:s, s:O?, s:n, s:o, s:[]}", "verdict", verdict, "kernel",
				    field(graphs_launch(graphs, launch), "name"), "culprit",
				    "ops", ops_in(graphs, launch), "evidence");
	fields_copy(finding, place, (const char *const[]){ "graph", "call", "phase", NULL });
	fields_copy(finding, launch, (const char *const[]){ "launch", NULL });
	return finding;
}

static void set_line(json_t *finding, const struct listing *listing, size_t line)
{
	const char *text = listing->lines.items[line - 1];
	json_object_set_new(finding, "kernel_line", json_integer((json_int_t)line));
	json_object_set_new(finding, "kernel_text", json_text(text + strspn(text, " \t")));
}

// A load is attributed to the value that it fetches, but it is the reader's work.
static int64_t op_of_line(const struct listing *listing, size_t line)
{
	const struct listing_line *about = &listing->about[line - 1];
	return field_flag(about->tap, "read") ? field_integer(about->tap, "reader", -1) : about->op;
}

void kernel_finding_at_line(json_t *finding, struct graphs *graphs, const json_t *launch,
			    size_t line)
{
	struct listing listing;
	open_listing(&listing, graphs_launch(graphs, launch));
	if (line >= 1 && line <= listing.lines.count) {
		set_line(finding, &listing, line);
		if (op_of_line(&listing, line) >= 0)
			json_object_set_new(
				finding, "culprit",
				graphs_place(graphs, launch, op_of_line(&listing, line)));
	}
	listing_deinit(&listing);
}

static bool uses(const char *line, const char *name)
{
	for (const char *at = line; *name && (at = strstr(at, name)); at++)
		if ((at == line || at[-1] != '_') && !isdigit((unsigned char)at[strlen(name)]))
			return true;
	return false;
}

char *kernel_finding_at_argument(json_t *finding, struct graphs *graphs, const json_t *launch,
				 size_t argument)
{
	struct listing listing;
	open_listing(&listing, graphs_launch(graphs, launch));
	auto_json json_t *names = listing_parameters(&listing);
	const char *name = json_string_value(json_array_get(names, argument));
	int64_t op = -1;
	size_t count = 0;
	// Its first mention declares it.
	for (size_t line = 1; name && line <= listing.lines.count; line++) {
		const char *text = listing.lines.items[line - 1];
		if (!uses(text, name) || strstr(text, "_meta={") || !count++)
			continue;
		if (count == 2)
			set_line(finding, &listing, line);
		op = count == 2 || op == op_of_line(&listing, line) ? op_of_line(&listing, line)
								    : -1;
	}
	if (op >= 0)
		json_object_set_new(finding, "culprit", graphs_place(graphs, launch, op));
	listing_deinit(&listing);
	return xstrdup(name ? name : "an argument");
}

char *kernel_argument_name(struct graphs *graphs, const json_t *launch, size_t argument)
{
	struct listing listing;
	open_listing(&listing, graphs_launch(graphs, launch));
	auto_json json_t *names = listing_parameters(&listing);
	const char *name = json_string_value(json_array_get(names, argument));
	listing_deinit(&listing);
	return xstrdup(name ? name : "an argument");
}
