#include "examine/python_state.h"

#include "process/remote.h"
#include "util/buffer.h"

#include <string.h>
#include <sys/param.h>

enum {
	SHOWN_ELEMENTS = 3,
	// Gradients of this size are first compared by digest, so that one run has them at a time.
	DIGESTED_BYTES = 32 << 20,
};

static void keep_arena(struct python_call *call, const struct message *message)
{
	// NOLINTNEXTLINE(bugprone-sizeof-expression): the array does hold pointers
	*list_add(call->arenas) = arena_hold(message->arena);
}

static struct account_reply order_run(struct python_call *call)
{
	const struct python_trial *trial = &call->trial;
	enum run_code subject = trial->of_backend ? CODE_BACKEND : CODE_CAPTURED;
	const struct run_order orders[RUN_NONE] = {
		[RUN_REAL] = { CODE_REAL },
		[RUN_UNCOMPILED] = { CODE_UNCOMPILED, .keep = !call->by_digest },
		[RUN_CAPTURED] = { CODE_CAPTURED },
		[RUN_TRACED] = { CODE_UNCOMPILED, .traced = true, .keep = true },
		[RUN_SUBJECT] = { subject, .traced = true, .keep = true },
		[RUN_AGAIN] = { CODE_UNCOMPILED, .change = CHANGE_CHANCE, trial->rounds },
		[RUN_SUBJECT_AGAIN] = { subject, .change = CHANGE_CHANCE, trial->rounds },
		[RUN_AS_COMPILING] = { CODE_UNCOMPILED, .change = CHANGE_COMPILING },
		[RUN_AFRESH] = { CODE_CAPTURED, .change = CHANGE_GUARDS },
		[RUN_IMPOSED] = { CODE_UNCOMPILED, .impose = call->number.compiled },
	};
	struct run_order order = orders[trial->run];
	return (struct account_reply){ .run = arena_new(call->arena, order) };
}

struct python_call *python_call_create(struct graphs *graphs, const struct message *message,
				       struct account_reply *ret)
{
	const struct compare_message *compare = &message->compare;
	struct python_call *call = xcalloc(1, sizeof(*call));
	*call = (struct python_call){ graphs, *compare, .arena = arena_create(NULL),
				      .trial = { compare->has_real, compare->covered,
						 compare->has_pieces,
						 .reuses = compare->earlier } };
	call->by_digest = !compare->has_real && compare->gradient_bytes >= DIGESTED_BYTES;
	keep_arena(call, message);
	python_trial_begin(&call->trial);
	*ret = order_run(call);
	return call;
}

static void traced_run_deinit(struct traced_run *run)
{
	free(run->flow.steps.items);
	free(run->messages.items);
}

void python_call_destroy(struct python_call *call)
{
	if (!call)
		return;
	for (size_t i = 0; i < call->arenas.count; i++)
		arena_release(call->arenas.items[i]);
	for (size_t i = 0; i < ARRAY_SIZE(call->accounts); i++) {
		map_deinit(&call->accounts[i].positions);
		free(call->accounts[i].digests.items);
	}
	free((void *)call->arenas.items);
	free((void *)call->paths.items);
	free(call->trial.items.items);
	arena_release(call->arena);
	map_deinit(&call->numbers);
	map_deinit(&call->lines);
	traced_run_deinit(&call->python);
	traced_run_deinit(&call->subject);
	error_destroy(call->failure);
	free(call);
}

// Keeps the first. Returns whether there was one.
static bool note_failure(struct python_call *call, struct error *error)
{
	if (call->failure)
		error_destroy(error);
	else
		call->failure = error;
	return error != NULL;
}

void python_call_take_step(struct python_call *call, const struct message *message)
{
	const struct step_message *given = &message->step;
	struct traced_run *run = call->trial.run == RUN_TRACED ? &call->python : &call->subject;
	auto_tensor struct tensor tensor = { 0 };
	if (note_failure(call, remote_tensor((pid_t)given->pid, given->tensor, &tensor)) ||
	    !tensor.dtype)
		return;
	auto_free char *line = xasprintf("%s:%lld", given->line.file, (long long)given->line.line);
	map_add(&call->lines, line);
	keep_arena(call, message);
	*list_add(run->messages) = *given;
	struct step *step = list_add(run->flow.steps);
	*step = (struct step){ given->op,      given->scalars, map_get(&call->lines, line),
			       given->parents, given->exact,   .in_hook = given->line.hook };
	sketch_init(&step->sketch, &tensor);
}

const struct item *python_call_item(const struct python_call *call, enum python_run run,
				    const char *path)
{
	const struct account *account = &call->accounts[run];
	return list_at(account->message.items, map_get(&account->positions, path));
}

static struct error *read_item(const struct python_call *call, enum python_run run,
			       const struct item *item, struct tensor *ret)
{
	return remote_view_shared((pid_t)call->accounts[run].message.pid, item->tensor, ret);
}

const char *python_call_item_in_words(const struct python_call *call, enum python_run run,
				      const char *path)
{
	const struct item *item = python_call_item(call, run, path);
	for (int other = 0; !item && other < RUN_NONE; other++) {
		const struct item *changed = python_call_item(call, (enum python_run)other, path);
		if (changed)
			return changed->before;
	}
	auto_tensor struct tensor tensor = { 0 };
	if (item && !item->is_float)
		error_destroy(read_item(call, run, item, &tensor));
	auto_buffer struct buffer words = { 0 };
	buffer_printf(&words, "%s", item ? item->text : "");
	struct tensor real = tensor.dtype ? tensor_as_real(&tensor) : tensor;
	for (int64_t i = 0; real.dtype && i < MIN(tensor_count(&real), SHOWN_ELEMENTS); i++) {
		double value;
		tensor_load(&real, i, 1, &value);
		buffer_printf(&words, "%s%g", i ? ", " : ", starting ", value);
	}
	return arena_text(call->arena, buffer_text(&words));
}

static int64_t digest_of(const struct python_call *call, enum python_run run,
			 const struct item *item)
{
	const struct account *account = &call->accounts[run];
	return account->digests.items[item - account->message.items.items];
}

static void take_digests(struct python_call *call, struct account *account)
{
	account->digests.count = 0;
	foreach (item, account->message.items) {
		uint64_t digest = 0;
		note_failure(call,
			     remote_digest((pid_t)account->message.pid, item->tensor, &digest));
		*list_add(account->digests) = (int64_t)digest;
	}
}

// If digests differ, both runs are made again, to see by how much.
static bool starts_again(struct python_call *call)
{
	bool differs = false;
	foreach (item, call->trial.items) {
		differs |= item->gaps[RUN_CAPTURED] != GAP_NONE;
		item->gaps[RUN_CAPTURED] = GAP_NONE;
	}
	call->by_digest = !differs;
	return differs;
}

static enum gap measure(struct python_call *call, enum python_run run, enum python_run base,
			const char *path)
{
	const struct item *one = python_call_item(call, run, path);
	const struct item *other = python_call_item(call, base, path);
	if (!one || !other)
		return one == other ? GAP_NONE : GAP_GROSS;
	// Compiling may turn an exception into one of another type.
	if (one->role == ITEM_EXCEPTION || (one->untouched && other->untouched))
		return GAP_NONE;
	bool floats = one->is_float && other->is_float;
	if (!floats && (strcmp(one->text, other->text) != 0 || !one->tensor || !other->tensor))
		return strcmp(one->text, other->text) == 0 ? GAP_NONE : GAP_GROSS;
	if (call->by_digest)
		return digest_of(call, run, one) == digest_of(call, base, other) ? GAP_NONE
										 : GAP_GROSS;
	auto_tensor struct tensor first = { 0 };
	auto_tensor struct tensor second = { 0 };
	if (note_failure(call, read_item(call, run, one, &first)) ||
	    note_failure(call, read_item(call, base, other, &second)) || !first.dtype ||
	    !second.dtype)
		return GAP_GROSS;
	if (floats && tensor_count(&first) == 1 && tensor_count(&second) == 1)
		return gap_between_floats((double)dtype_read(first.dtype, first.data),
					  (double)dtype_read(second.dtype, second.data));
	enum gap gap = gap_between_tensors(&first, &second);
	// A worker may have been killed meanwhile.
	note_failure(call, remote_check(&first));
	note_failure(call, remote_check(&second));
	return gap;
}

bool python_call_has_raised(const struct python_call *call, enum python_run run)
{
	const struct item *first = list_at(call->accounts[run].message.items, 0);
	return first && first->role == ITEM_EXCEPTION;
}

// If either run raised, that is all there is to compare.
static enum gap gap_of(struct python_call *call, size_t at, enum python_run run,
		       enum python_run base)
{
	bool raised = python_call_has_raised(call, run) || python_call_has_raised(call, base);
	bool is_exception = call->trial.items.items[at].role == ITEM_EXCEPTION;
	// Other threads draw too. And a draw that is not replayed shows only in a graph's next
	// call.
	if (call->trial.items.items[at].role == ITEM_DRAWS &&
	    (!call->trial.reuses || python_call_item(call, run, call->paths.items[at])))
		return GAP_NONE;
	return raised && !is_exception ? GAP_NONE : measure(call, run, base, call->paths.items[at]);
}

static void measure_real(struct python_call *call)
{
	struct item_gaps *items = call->trial.items.items;
	for (size_t at = 0; at < call->paths.count; at++) {
		items[at].gaps[RUN_REAL] = gap_of(call, at, RUN_REAL, RUN_UNCOMPILED);
		items[at].real_lacks = !python_call_item(call, RUN_REAL, call->paths.items[at]);
	}
	foreach (item, call->accounts[RUN_UNCOMPILED].message.items) {
		const struct item_gaps *primal =
			list_at(call->trial.items, map_get(&call->numbers, item->primal));
		if (*item->primal && primal)
			items[map_get(&call->numbers, item->path)].primal_gap =
				primal->gaps[RUN_REAL];
	}
}

static void measure_run(struct python_call *call, enum python_run run)
{
	enum python_run base = run == RUN_CAPTURED ? RUN_UNCOMPILED : RUN_TRACED;
	if (run == RUN_SUBJECT_AGAIN || run == RUN_IMPOSED)
		base = RUN_SUBJECT;
	bool failed = !call->accounts[run].message.items.items;
	for (size_t at = 0; at < call->paths.count; at++) {
		struct item_gaps *item = &call->trial.items.items[at];
		enum gap gap = failed ? GAP_GROSS : gap_of(call, at, run, base);
		item->gaps[run] = MAX(item->gaps[run], gap);
		item->varied += run == RUN_AGAIN && gap > GAP_ROUNDING;
		if (run == RUN_SUBJECT && call->trial.has_real && !item->is_tensor)
			item->real_to_subject = gap_of(call, at, RUN_REAL, RUN_SUBJECT);
	}
}

static void index_items(struct python_call *call, struct account *account)
{
	map_deinit(&account->positions);
	foreach (item, account->message.items) {
		map_set(&account->positions, item->path, item - account->message.items.items);
		if (map_add(&call->numbers, item->path)) {
			*list_add(call->paths) = item->path;
			*list_add(call->trial.items) = (struct item_gaps){ .role = item->role };
		}
		call->trial.items.items[map_get(&call->numbers, item->path)].is_tensor |=
			item->tensor && !item->is_float;
	}
}

struct account_reply python_call_take_account(struct python_call *call,
					      const struct message *message)
{
	const struct account_message *given = &message->account;
	struct python_trial *trial = &call->trial;
	enum python_run run = trial->run;
	keep_arena(call, message);
	call->accounts[run].message = *given;
	index_items(call, &call->accounts[run]);
	if (call->by_digest)
		take_digests(call, &call->accounts[run]);
	trial->chance = MAX(trial->chance, given->chance);
	trial->tracing_changed |= *given->changed_by_tracing != '\0';
	trial->has_exempt |= *given->exempt != '\0';
	trial->breached |= run == RUN_CAPTURED && trial->has_real && given->breached;
	if ((run == RUN_SUBJECT || run == RUN_AFRESH) && !trial->misassigned) {
		call->number = assignments_part(&call->accounts[RUN_TRACED].message.assignments,
						&given->assignments);
		trial->misassigned = call->number.compiled;
	}
	if (run == RUN_UNCOMPILED && trial->has_real)
		measure_real(call);
	else if (run == RUN_CAPTURED || run > RUN_TRACED)
		measure_run(call, run);
	if (run == RUN_CAPTURED && call->by_digest && starts_again(call))
		python_trial_begin(trial);
	else
		python_trial_advance(trial);
	if (call->failure)
		return (struct account_reply){ .outcome = OUTCOME_UNDECIDED,
					       .why = call->failure->message };
	return trial->run == RUN_NONE ? python_call_conclude(call) : order_run(call);
}
