#include "examine/call_evidence.h"

#include "examine/unchecked.h"
#include "process/remote.h"
#include "verdict/accusation.h"
#include "verdict/forms.h"

#include <string.h>

void call_evidence_init(struct call_evidence *call, struct graphs *graphs,
			struct graph_phase *phase, const struct message *message)
{
	*call = (struct call_evidence){ graphs, phase, message->examine.site,
					.arena = arena_create(message->arena) };
}

void call_evidence_deinit(struct call_evidence *call)
{
	evidence_list_deinit(&call->evidence);
	free(call->records.items);
	free(call->strays.items);
	map_deinit(&call->input_holds);
	foreach (tried, call->groups)
		candidate_group_deinit(&tried->group);
	free(call->groups.items);
	arena_release(call->forms_arena);
	arena_release(call->arena);
}

const struct place *call_evidence_place(const struct call_evidence *call, int64_t op)
{
	return graphs_new_place(call->graphs, call->site, op, call->arena);
}

struct tensor_record call_evidence_describe(const struct call_evidence *call,
					    const struct observation *observation)
{
	const struct tensor_message *facts = &observation->facts;
	const struct value_origin *origin = facts->origin;
	const char *kernel = phase_kernel(call->phase, origin->launch);
	struct tensor_record record = BLANK(tensor_record);
	record.place = graphs_place(call->graphs, call->site, facts->op);
	record.place.itself = facts->result->itself;
	record.kind = facts->kind;
	record.value = arena_text(call->arena, origin->value);
	record.trusted = origin->trusted;
	record.kernel = arena_text(call->arena, kernel ? kernel : "");
	record.launch = origin->launch;
	record.held = origin->in_memory ? HELD_BUFFER : HELD_FUSED;
	record.read_by = call_evidence_place(call, origin->reader);
	record.written_by =
		record.read_by ? call_evidence_place(call, facts->result->writer) : NULL;
	observation_describe(observation, &record, call->arena);
	return record;
}

static void add_record(struct call_evidence *call, const struct observation *observation)
{
	const struct region *region = observation->facts.region;
	struct tensor_record record = call_evidence_describe(call, observation);
	record.cause = region->cause;
	arena_list(call->arena, record.input_tensors, region->inputs.count);
	foreach (input, region->inputs) {
		const struct tensor_record *earlier = list_at(call->records, *input);
		if (earlier && earlier->id >= 0)
			record.input_tensors.items[record.input_tensors.count++] = earlier->id;
	}
	arena_list(call->arena, record.input_names, region->given.count);
	foreach (name, region->given)
		record.input_names.items[record.input_names.count++] =
			arena_text(call->arena, *name);
	*list_add(call->records) = record;
}

// On the heap, without the numbers that are not from 0 up to `limit`.
static struct numbers copy_numbers(struct numbers numbers, int64_t limit)
{
	struct numbers copy = { 0 };
	foreach (number, numbers)
		if (*number >= 0 && *number < limit)
			*list_add(copy) = *number;
	return copy;
}

// A property that the agent does not give counts as the same on both sides.

static bool texts_differ(const struct text_sides *sides)
{
	return sides && strcmp(sides->compiled, sides->eager) != 0;
}

static bool shapes_differ(const struct sizes_sides *sides)
{
	return sides && !numbers_equal(sides->compiled, sides->eager);
}

static bool strides_differ(const struct sizes_sides *sides, struct numbers shape)
{
	return sides && forms_strides_differ(&shape, &sides->compiled, &sides->eager);
}

int64_t call_evidence_add(struct call_evidence *call, const struct observation *observation)
{
	static const enum evidence_kind kinds[TENSOR_INNER + 1] = {
		[TENSOR_RESULT] = EVIDENCE_RESULT,
		[TENSOR_READ] = EVIDENCE_READ,
		[TENSOR_OUTPUT] = EVIDENCE_OUTPUT,
	};
	const struct tensor_message *facts = &observation->facts;
	const struct value_origin *origin = facts->origin;
	const struct region *region = facts->region;
	const struct comparison *found = &observation->against_eager;
	add_record(call, observation);
	struct evidence evidence = {
		.kind = kinds[facts->kind],
		.op = facts->op,
		.order = facts->order < 0 ? INT64_MAX : facts->order,
		.reader = origin->reader,
		.random_op = region->random_op,
		.launch = origin->launch,
		.variable = origin->variable,
		.stored = origin->stored,
		.overwriter = facts->result->overwriter,
		.view = facts->output ? facts->output->view : facts->result->view,
		.selects = facts->result->selects,
		.half = region->half,
		.doubtful = region->doubtful,
		.rewritten = facts->result->rewritten,
		.dtype_differs = texts_differ(facts->result->dtype),
		.strides_differ = strides_differ(
			facts->result->strides, call->records.items[call->records.count - 1].shape),
		.inputs = copy_numbers(region->inputs, (int64_t)call->evidence.count),
		.ops = copy_numbers(region->ops, INT64_MAX),
		.hidden = copy_numbers(region->hidden, INT64_MAX),
		.out_of_tolerance = found->out_of_tolerance,
		.not_finite = found->nan_mismatches || found->inf_mismatches,
		.compiled_holds = found->got_holds,
		.eager_holds = found->want_holds,
		.fills = region->fills,
		.excess = tolerance_excess(found),
		.max_abs = found->abs.value,
		.standing = STANDING_UNTRIED,
	};
	accusation_take_dtypes(&evidence, observation->compiled.dtype, observation->eager.dtype);
	return evidence_list_add(&call->evidence, &evidence);
}

static bool has_changed(const struct call_evidence *call, pid_t pid,
			const struct tensor_pair *input)
{
	bool same = true;
	auto_error struct error *err =
		input ? remote_same_bits(pid, input->compiled, input->expected, &same) : NULL;
	if (err)
		unchecked_leave_open(call->graphs, call->site, NOBODY,
				     "whether it changes its inputs", err->message);
	return !same;
}

static struct form read_form(const struct call_evidence *call, pid_t pid,
			     const struct form_facts *facts)
{
	const struct text_sides *number = facts->number;
	return (struct form){
		.present = true,
		.is_input = facts->role == OUTPUT_INPUT,
		.op = forms_op_behind(facts->op, facts->ops),
		.number_differs = number && *number->compiled && *number->eager &&
				  forms_numbers_differ(number->compiled, number->eager),
		.from_data = facts->from_data,
		.tensor = (size_t)facts->id < call->evidence.count ? facts->id : NOBODY,
		.dtype_differs = texts_differ(facts->dtype),
		.shape_differs = shapes_differ(facts->shape),
		.strides_differ = facts->dense && facts->shape &&
				  strides_differ(facts->strides, facts->shape->compiled),
		.changed = has_changed(call, pid, facts->unchanged),
		.compiled_memory = facts->memory ? facts->memory->compiled : 0,
		.eager_memory = facts->memory ? facts->memory->eager : 0,
		.compiled_object = facts->object ? facts->object->compiled : 0,
		.eager_object = facts->object ? facts->object->eager : 0,
	};
}

void call_evidence_add_forms(struct call_evidence *call, pid_t pid, const struct message *message)
{
	arena_release(call->forms_arena);
	call->forms_arena = arena_hold(message->arena);
	call->forms = message->forms;
	size_t count = call->forms.forms.count;
	auto_free struct form *forms = xcalloc(count, sizeof(*forms));
	for (size_t i = 0; i < count; i++) {
		const struct form_facts *facts = call->forms.forms.items[i];
		forms[i] = facts ? read_form(call, pid, facts)
				 : (struct form){ .op = NOBODY, .tensor = NOBODY };
	}
	forms_find(&call->evidence, forms, count);
}
