#include "session/examination.h"

#include "capture/journal.h"
#include "session/remote.h"
#include "session/sighting.h"

#include <math.h>
#include <string.h>

enum {
	// Rounding noise varies from call to call; this much more is a change.
	NOISE_MARGIN = 4,
};

struct examination {
	struct examination_setting setting;
	struct phase *phase;
	json_t *call;
	int64_t id;
	int64_t twins;
	bool faithful;
	bool reproduced;
	bool over;
	bool outputs_diverge;
	json_t *first; // the entry of the first tensor out of tolerance
	json_t *listed; // the orders of the results that have an entry, as keys
};

static void record(const struct examination *examination, const char *kind, json_t *body)
{
	capture_record(examination->setting.catalog->capture, kind, body);
}

struct examination *examination_create(const struct examination_setting *setting,
				       struct phase *phase, json_t *message)
{
	struct examination *examination = xcalloc(1, sizeof(*examination));
	*examination = (struct examination){
		.setting = *setting,
		.phase = phase,
		.call = json_incref(message),
		.id = setting->catalog->calls_examined++,
		.faithful = true,
		.reproduced = true,
		.listed = json_object(),
	};
	if (!real_pass_is_of(setting->real_pass, message))
		examination->setting.real_pass = NULL;
	const struct real_pass *real = examination->setting.real_pass;

	auto_json json_t *place = catalog_place(setting->catalog, message, -1);
	json_t *call = json_pack("{s:I, s:I, s:I, s:I}", "id", (json_int_t)examination->id,
				 "launches", (json_int_t)json_array_size(phase->launches),
				 "marker_stops", (json_int_t)(real ? real->stops : 0),
				 "kernel_stops", (json_int_t)(real ? real->entries : 0));
	fields_copy(call, place,
		    (const char *const[]){ "graph", "call", "phase", "file", "line", NULL });
	record(examination, "call", call);
	return examination;
}

void examination_destroy(struct examination *examination)
{
	if (!examination)
		return;
	json_decref(examination->call);
	json_decref(examination->first);
	json_decref(examination->listed);
	free(examination);
}

bool examination_is_over(const struct examination *examination)
{
	return examination->over;
}

json_t *examination_on_buffers(struct examination *examination, json_t *message)
{
	const struct examination_setting *setting = &examination->setting;
	if (examination->reproduced && setting->real_pass &&
	    !real_pass_agrees(setting->real_pass, setting->pid, message)) {
		examination->reproduced = false;
		const char *kernel =
			phase_kernel(examination->phase, field_integer(message, "launch", -1));
		auto_free char *why = xasprintf(
			"%s gave other bits when it was run again, so it depends on stray memory or"
			" on the order of threads; the values shown are those of the second run",
			kernel ? kernel : "a kernel");
		catalog_unchecked(setting->catalog, examination->call,
				  "the buffers of the script's own run", why);
	}
	return NULL;
}

static struct error *same_bits(pid_t pid, const json_t *pair, bool *ret)
{
	uint64_t digests[2];
	for (size_t i = 0; i < ARRAY_SIZE(digests); i++)
		TRY(remote_digest(pid, (uint64_t)json_integer_value(json_array_get(pair, i)),
				  &digests[i]));
	*ret = digests[0] == digests[1];
	return NULL;
}

json_t *examination_on_twin(struct examination *examination, json_t *message)
{
	const char *flaw = NULL;
	examination->twins++;
	size_t i;
	json_t *pair;
	json_array_foreach (field(message, "pairs"), i, pair) {
		bool same = false;
		error_destroy(same_bits(examination->setting.pid, pair, &same));
		if (!same)
			flaw = "its twin wrote other bits than it did";
	}
	if (field_integer(message, "strays", 0))
		flaw = flaw ? flaw : "its twin reached elements outside a value";
	if (flaw) {
		examination->faithful = false;
		const char *kernel =
			phase_kernel(examination->phase, field_integer(message, "launch", -1));
		auto_free char *what = xasprintf("the values fused in %s", kernel ? kernel : "it");
		auto_free char *why = xasprintf("%s, so its taps are only a hint", flaw);
		catalog_unchecked(examination->setting.catalog, examination->call, what, why);
	}
	return json_pack("{s:s, s:b}", "do", "continue", "faithful", !flaw);
}

static json_t *place_or_null(struct examination *examination, const json_t *message,
			     const char *key)
{
	if (!field(message, key))
		return json_null();
	return catalog_place(examination->setting.catalog, examination->call,
			     field_integer(message, key, -1));
}

static json_t *make_entry(struct examination *examination, const struct sighting *sighting)
{
	const json_t *message = sighting->message;
	json_t *entry = catalog_place(examination->setting.catalog, examination->call,
				      field_integer(message, "op", -1));
	fields_copy(entry, message,
		    (const char *const[]){ "kind", "order", "value", "trusted", NULL });
	int64_t launch = field_integer(message, "launch", -1);
	json_object_set_new(entry, "kernel", json_text(phase_kernel(examination->phase, launch)));
	json_object_set_new(entry, "launch", launch < 0 ? json_null() : json_integer(launch));
	json_object_set_new(entry, "held",
			    json_string(field_flag(message, "in_memory") ? "buffer" : "fused"));
	json_object_set_new(entry, "read_by", place_or_null(examination, message, "reader"));
	json_object_set_new(entry, "written_by", place_or_null(examination, message, "writer"));
	sighting_describe(sighting, entry);
	return entry;
}

json_t *examination_on_tensor(struct examination *examination, json_t *message)
{
	const struct examination_setting *setting = &examination->setting;
	struct sighting sighting;
	auto_error struct error *err =
		sighting_init(&sighting, message, setting->pid, setting->options);
	const char *kind = field_string(message, "kind");
	bool output = strcmp(kind, "output") == 0;
	bool diverges = !sighting.comparable || sighting.against_eager.out_of_tolerance;
	bool repeats = compare_possible(&sighting.compiled, &sighting.written) &&
		       !compare(&sighting.compiled, &sighting.written, &sighting.options)
				.out_of_tolerance;
	if (err) {
		catalog_unchecked(setting->catalog, examination->call, "a tensor", err->message);
	} else if (!repeats) {
		auto_json json_t *entry = make_entry(examination, &sighting);
		bool misread = diverges && field(message, "reader") &&
			       (sighting.written.dtype || field_flag(message, "view"));
		json_object_set_new(entry, "misread", json_boolean(misread));
		sighting_store(&sighting, entry, setting->catalog->capture,
			       diverges ? IMPORTANCE_DIVERGES : IMPORTANCE_AGREES);
		if (diverges && strcmp(kind, "inner") != 0 &&
		    (!examination->first || field_integer(entry, "order", INT64_MAX) <
						    field_integer(examination->first, "order", 0))) {
			json_decref(examination->first);
			examination->first = take(entry);
		}
	}
	if (output && !err) {
		examination->outputs_diverge |= diverges;
		examination->phase->noise =
			fmax(examination->phase->noise, comparison_excess(&sighting.against_eager));
	}
	sighting_deinit(&sighting);
	return NULL;
}

json_t *examination_on_examined(struct examination *examination, json_t *message)
{
	json_t *ops = json_array();
	size_t i;
	json_t *op;
	json_array_foreach (field(message, "ops"), i, op)
		json_array_append_new(ops, catalog_place(examination->setting.catalog,
							 examination->call, json_integer_value(op)));
	json_t *update = json_pack("{s:I, s:b, s:b, s:o}", "id", (json_int_t)examination->id,
				   "faithful", examination->faithful, "reproduced",
				   examination->reproduced, "ops", ops);
	json_object_set_new(update, "twins", json_integer(examination->twins));
	fields_copy(update, message, (const char *const[]){ "values", "values_seen", NULL });
	record(examination, "call_update", update);
	if (examination->outputs_diverge)
		record(examination, "finding",
		       json_pack("{s:s, s:s, s:o}", "verdict", "unknown", "summary",
				 "the results are out of tolerance", "first_divergence",
				 journal_divergence_place(examination->first)));
	examination->over = true;
	return NULL;
}

static struct error *pair_excess(const struct examination_setting *setting, const json_t *pair,
				 double *ret)
{
	auto_tensor struct tensor compiled = { 0 };
	auto_tensor struct tensor eager = { 0 };
	TRY(remote_tensor(setting->pid, (uint64_t)json_integer_value(json_array_get(pair, 0)),
			  &compiled));
	TRY(remote_tensor(setting->pid, (uint64_t)json_integer_value(json_array_get(pair, 1)),
			  &eager));
	*ret = INFINITY;
	if (compare_possible(&compiled, &eager) && compiled.dtype == eager.dtype) {
		struct compare_options options = {
			.tolerance = tolerance_for(setting->options, eager.dtype),
		};
		struct comparison comparison = compare(&compiled, &eager, &options);
		*ret = comparison_excess(&comparison);
	}
	return NULL;
}

bool examination_is_due(const struct examination_setting *setting, const struct phase *phase,
			const json_t *message)
{
	size_t i;
	json_t *pair;
	json_array_foreach (field(message, "pairs"), i, pair) {
		double excess = 0;
		auto_error struct error *err = pair_excess(setting, pair, &excess);
		if (err)
			catalog_unchecked(setting->catalog, message, "an output", err->message);
		if (excess > 1 && excess > NOISE_MARGIN * phase->noise)
			return true;
	}
	setting->catalog->calls_checked++;
	return false;
}
