#include "examine/kernel_facts.h"

#include "report/listing.h"
#include "verdict/kernel_faults.h"

#include <string.h>

static const struct code_launch *launch_at(const struct graphs *graphs, struct launch_site at)
{
	return phase_launch(graphs_find(graphs, at.site.call), at.launch);
}

static void open_listing(struct listing *listing, const struct graphs *graphs,
			 struct launch_site at)
{
	const struct code_launch *launch = launch_at(graphs, at);
	listing_init_source(listing, launch ? launch->source : "",
			    launch ? &launch->origins : NULL);
}

static bool has_op(const struct launch_origins *origins, int64_t op)
{
	foreach (tap, origins->taps)
		if (tap_worker(tap) == op)
			return true;
	foreach (store, origins->stores)
		if (store->op == op)
			return true;
	return false;
}

struct finding kernel_finding(struct graphs *graphs, struct launch_site at, enum fault fault,
			      struct arena *arena)
{
	const struct graph_phase *phase = graphs_find(graphs, at.site.call);
	const struct code_launch *launch = phase_launch(phase, at.launch);
	struct finding finding = BLANK(finding);
	finding.verdict = fault_verdict(fault);
	finding.fault = fault;
	finding.call = graphs_place(graphs, at.site, NOBODY).call;
	finding.launch = at.launch;
	finding.kernel = launch ? launch->name : "";
	struct numbers ops = { 0 };
	for (int64_t op = 0; launch && op < (int64_t)phase->graph->ops.count; op++)
		if (has_op(&launch->origins, op))
			*list_add(ops) = op;
	finding.ops = graphs_places(graphs, at.site, ops, arena);
	free(ops.items);
	return finding;
}

static void set_line(struct finding *finding, const struct listing *listing, size_t line,
		     struct arena *arena)
{
	const char *text = listing->lines.items[line - 1];
	finding->kernel_line = (int64_t)line;
	finding->kernel_text = arena_text(arena, text + strspn(text, " \t"));
}

// The C++ compiler may file an instruction under a neighbouring line. So a line that cannot raise
// the signal gives way to those that can, if they are all one op's.
static size_t line_that_raised(const struct listing *listing, size_t line, int signal)
{
	if (kernel_line_can_raise(listing->lines.items[line - 1], signal))
		return line;
	size_t found = 0;
	for (size_t other = listing_entry(listing) + 1; other <= listing->lines.count; other++) {
		if (listing_worker(listing, other) == NOBODY ||
		    !kernel_line_can_raise(listing->lines.items[other - 1], signal))
			continue;
		if (found && listing_worker(listing, found) != listing_worker(listing, other))
			return 0;
		found = found ? found : other;
	}
	return found;
}

void kernel_finding_at_line(struct finding *finding, struct graphs *graphs, struct launch_site at,
			    size_t line, int signal, struct arena *arena)
{
	struct listing listing;
	open_listing(&listing, graphs, at);
	line = line >= 1 && line <= listing.lines.count ? line_that_raised(&listing, line, signal)
							: 0;
	if (line) {
		set_line(finding, &listing, line, arena);
		finding->culprit =
			graphs_new_place(graphs, at.site, listing_worker(&listing, line), arena);
	}
	listing_deinit(&listing);
}

// "" if it is not known.
static const char *parameter_name(const struct listing *listing, int64_t argument)
{
	char **name = list_at(listing->parameters, argument);
	return name ? *name : "";
}

void kernel_finding_at_argument(struct finding *finding, struct graphs *graphs,
				struct launch_site at, int64_t argument, struct arena *arena)
{
	struct listing listing;
	open_listing(&listing, graphs, at);
	const char *name = parameter_name(&listing, argument);
	size_t first = listing_next_use(&listing, name, 0);
	int64_t op = first ? listing_worker(&listing, first) : NOBODY;
	for (size_t line = first; line; line = listing_next_use(&listing, name, line))
		op = op == listing_worker(&listing, line) ? op : NOBODY;
	if (first)
		set_line(finding, &listing, first, arena);
	finding->culprit = graphs_new_place(graphs, at.site, op, arena);
	listing_deinit(&listing);
}

char *kernel_argument_name(const struct graphs *graphs, struct launch_site at, int64_t argument)
{
	struct listing listing;
	open_listing(&listing, graphs, at);
	const char *known = parameter_name(&listing, argument);
	char *name = xstrdup(*known ? known : "an argument");
	listing_deinit(&listing);
	return name;
}
