#include "examine/occasions.h"

#include "util/path.h"

void occasions_take_call(struct graph_phase *phase, const struct message *message)
{
	arena_release(phase->latest_arena);
	phase->latest_arena = arena_hold(message->arena);
	phase->latest = message->call;
}

// The op's own stack begins at the compiled function, so the call's stack lies outside it.
static const struct source_line *own_line(struct graphs *graphs, const struct call_occasion *given,
					  const struct place *place, struct arena *arena)
{
	if (!place || !path_is_in_library(place->file))
		return NULL;
	struct source_line own = { given->file, given->line };
	const struct graph_phase *phase = graphs_find(graphs, place->call);
	const struct op_origin *op =
		phase ? op_origin_at(phase->graph->ops, place->op_index) : NULL;
	for (size_t i = 0; op && i < op->stack.count; i++) {
		const struct python_frame *frame = &op->stack.items[i];
		if (*frame->file == '/' && !path_is_in_library(frame->file))
			own = (struct source_line){ frame->file, frame->line };
	}
	if (!*own.file)
		return NULL;
	own.file = arena_text(arena, graphs_add_source(graphs, own.file));
	return arena_new(arena, own);
}

struct occasion occasion_from(struct graphs *graphs, const struct call_occasion *given,
			      const struct place *place, struct arena *arena)
{
	return (struct occasion){ given->step, arena_text(arena, given->test),
				  own_line(graphs, given, place, arena) };
}

struct occasion occasion_of(struct graphs *graphs, struct call_key call, const struct place *place,
			    struct arena *arena)
{
	const struct graph_phase *phase = graphs_find(graphs, call);
	if (!phase || !phase->latest_arena || phase->latest.site.call.number != call.number)
		return NO_OCCASION;
	return occasion_from(graphs, &phase->latest.occasion, place, arena);
}

void occasions_add_finding(struct graphs *graphs, struct finding finding)
{
	auto_arena struct arena *arena = arena_create(NULL);
	finding.occasion = occasion_of(graphs, finding.call,
				       finding.culprit ? finding.culprit : finding.at, arena);
	capture_add_finding(graphs->capture, &finding);
}
