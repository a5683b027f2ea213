#include "extract/backends.h"

#include "capture/mapped.h"
#include "extract/switches.h"
#include "report/print.h"
#include "tensor/compare.h"
#include "util/json.h"

#include <math.h>

#define METADATA "__metadata__"
// They lie as in a capture, so that its reader opens them.
#define EAGER_FILE "tensors/eager.safetensors"
#define FLOAT64_FILE "tensors/float64.safetensors"
#define COMPILED_FILE "tensors/compiled.safetensors"

static const struct {
	const char *backend;
	const char *setting; // of Inductor's; or NULL
} ways[] = {
	{ "eager", NULL },
	{ "aot_eager", NULL },
	{ "aot_eager_decomp_partition", NULL },
	{ "inductor", NULL },
	{ "inductor", "emulate_precision_casts = True" },
};

// Over all the tensors of two files. NULL if they have none, or differ in their shapes.
static const struct float64_error *distance(const struct mapped *got, const struct mapped *want,
					    struct arena *arena)
{
	if (!want->header || json_object_size(got->header) != json_object_size(want->header))
		return NULL;
	struct float64_error error = { 0 };
	double squares = 0;
	int64_t count = 0;
	const char *name;
	json_t *described;
	json_object_foreach (want->header, name, described) {
		if (strcmp(name, METADATA) == 0)
			continue;
		struct tensor a = { 0 };
		struct tensor b = { 0 };
		auto_error struct error *err = mapped_tensor(got, name, &a);
		err = err ? err : mapped_tensor(want, name, &b);
		if (err || !a.dtype || !b.dtype || !compare_possible(&a, &b))
			return NULL;
		struct comparison one = compare(&a, &b, &(struct compare_options){ 0 });
		error.max_abs = fmax(error.max_abs, one.abs.value);
		error.not_finite += one.nan_mismatches + one.inf_mismatches;
		squares += one.sum_squares;
		count += one.compared;
	}
	if (count > error.not_finite)
		error.rms = sqrt(squares / (double)(count - error.not_finite));
	return count ? arena_new(arena, error) : NULL;
}

// `ret` stays closed if the script broke.
static struct error *run(struct runner *runner, const struct excerpt *excerpt,
			 const struct change *change, enum script_ending *ending_ret,
			 struct mapped *ret)
{
	TRY(runner_try(runner, excerpt, change, ending_ret));
	return *ending_ret == SCRIPT_BROKE ? NULL
					   : mapped_init(ret, runner_folder(runner), change->keep);
}

struct references {
	struct mapped eager;
	struct mapped float64; // may be closed
};

static struct error *measure_way(struct runner *runner, const struct excerpt *excerpt, size_t way,
				 const struct references *references, struct backend_run *ret)
{
	struct arena *arena = excerpt->recipe->arena;
	const char *setting = ways[way].setting;
	auto_free char *line = setting ? xasprintf(INDUCTOR_CONFIG "%s", setting) : NULL;
	const struct change change = { .line = line,
				       .backend = ways[way].backend,
				       .keep = COMPILED_FILE };
	struct mapped results = { 0 };
	enum script_ending ending;
	TRY(run(runner, excerpt, &change, &ending, &results));
	*ret = (struct backend_run){
		.backend = change.backend,
		.setting = setting ? setting : "",
		.outcome = ending == SCRIPT_PASSED   ? OUTCOME_PASSES
			   : ending == SCRIPT_FAILED ? OUTCOME_FAILS
						     : OUTCOME_BREAKS,
		.from_eager = distance(&results, &references->eager, arena),
		.from_float64 = distance(&results, &references->float64, arena),
	};
	mapped_deinit(&results);
	print_line(stderr, "measured backend=\"%s\"%s%s: %s", ret->backend, setting ? " with " : "",
		   ret->setting, choice_name(&backend_outcome_type, ret->outcome));
	return NULL;
}

static struct error *measure(struct runner *runner, const struct excerpt *excerpt,
			     struct references *references, struct backends *ret)
{
	struct arena *arena = excerpt->recipe->arena;
	enum script_ending ending;
	TRY(run(runner, excerpt,
		&(struct change){ .reference = REFERENCE_EAGER, .keep = EAGER_FILE }, &ending,
		&references->eager));
	if (ending == SCRIPT_BROKE)
		return NULL;
	if (excerpt_draws(excerpt)) {
		ret->no_float64 = "it draws random numbers, which would be others in float64";
	} else {
		TRY(run(runner, excerpt,
			&(struct change){ .reference = REFERENCE_FLOAT64, .keep = FLOAT64_FILE },
			&ending, &references->float64));
		ret->no_float64 = ending == SCRIPT_BROKE ? "it does not run in float64" : "";
	}
	ret->torch =
		arena_text(arena, field_string(field(references->eager.header, METADATA), "torch"));
	ret->gradients = excerpt->recipe->backward;
	ret->eager_from_float64 = distance(&references->eager, &references->float64, arena);
	arena_list(arena, ret->runs, ARRAY_SIZE(ways));
	for (; ret->runs.count < ARRAY_SIZE(ways); ret->runs.count++)
		TRY(measure_way(runner, excerpt, ret->runs.count, references,
				&ret->runs.items[ret->runs.count]));
	return NULL;
}

struct error *backends_measure(struct runner *runner, const struct excerpt *excerpt,
			       struct backends *ret)
{
	struct references references = { 0 };
	struct error *err = measure(runner, excerpt, &references, ret);
	mapped_deinit(&references.eager);
	mapped_deinit(&references.float64);
	return err;
}
