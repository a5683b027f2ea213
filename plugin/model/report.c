#include "model/report.h"

struct report *report_create(struct arena *parent)
{
	struct arena *arena = arena_create(parent);
	struct report *report = arena_new(arena, BLANK(report));
	report->arena = arena;
	return report;
}

const struct report *report_hold(const struct report *report)
{
	if (report)
		arena_hold(report->arena);
	return report;
}

void report_release(const struct report *report)
{
	if (report)
		arena_release(report->arena);
}

const struct tensor_record *report_tensor(const struct report *report, int64_t id)
{
	foreach (tensor, report->tensors)
		if (id >= 0 && tensor->id == id)
			return tensor;
	return NULL;
}

const struct graph_code *report_code(const struct report *report, struct call_key call)
{
	const struct graph_code *found = NULL;
	foreach (code, report->code)
		if (code->graph == call.graph && code->phase == call.phase)
			found = code;
	return found;
}

struct run_summary report_summarise_own(const struct report *report)
{
	struct run_summary run = { .sound = report->run.complete && !*report->run.trouble };
	foreach (unchecked, report->unchecked)
		run.open |= unchecked->essential;
	foreach (finding, report->findings)
		run.found |= 1U << finding->verdict;
	return run;
}

struct run_summary report_summarise(const struct report *report)
{
	if (!report)
		return (struct run_summary){ 0 };
	struct run_summary run = report_summarise_own(report);
	foreach (process, report->processes) {
		run.sound &= !*process->trouble;
		foreach (verdict, process->found)
			run.found |= 1U << *verdict;
	}
	foreach (rank, report->ranks)
		foreach (verdict, rank->found)
			run.found |= 1U << *verdict;
	return run;
}

enum exit_status report_exit_status(const struct report *report, bool trouble, unsigned allowed)
{
	struct run_summary run = report_summarise(report);
	run.open |= report && report->verdict == VERDICT_UNKNOWN;
	run.sound &= !trouble;
	return ledger_judge(run, allowed).status;
}

static struct error *check_findings(const void *value)
{
	const struct report *report = value;
	enum verdict stated = report->verdict;
	if (report->format < 1)
		return error_format("it has no format");
	bool anothers = false;
	foreach (process, report->processes)
		anothers |= process->verdict == stated;
	for (size_t i = 0; i < report->findings.count; i++) {
		const struct finding *finding = &report->findings.items[i];
		// What was not checked outranks a harmless finding.
		if (finding->verdict < stated || (i == 0 && finding->verdict != stated &&
						  stated != VERDICT_UNKNOWN && !anothers))
			return error_format("its verdict is not that of its gravest finding");
		if (finding->tensor >=
		    (int64_t)(report->tensors.count + report->inner_values.count))
			return error_format("finding %zu names a tensor that it does not have",
					    i + 1);
	}
	if (!report->findings.count && stated != VERDICT_NONE && stated != VERDICT_UNKNOWN &&
	    !anothers)
		return error_format("its verdict has no finding");
	return NULL;
}

static bool is_finished(const void *call)
{
	return call_is_finished(call);
}

static bool is_known(const void *machine)
{
	return *((const struct machine *)machine)->processor;
}

static bool is_complete(const void *run)
{
	return ((const struct run *)run)->complete;
}

// clang-format off
CHOICE_TYPE(cuda_graph, [CUDA_GRAPH_RECORDED] = "recorded", [CUDA_GRAPH_REPLAYED] = "replayed");

RECORD_TYPE(call,
	FIELD(call, id),
	FIELD(call, launches),
	FIELD(call, marker_stops),
	FIELD(call, kernel_stops),
	CHOICE(call, cuda_graph, cuda_graph),
	FLATTENED(call, key, call_key),
	NULLABLE(call, file),
	NULLABLE(call, line),
	FLATTENED(call, occasion, occasion),
	FIELD(call, twins, .due = is_finished),
	FIELD(call, faithful, .due = is_finished),
	FIELD(call, reproduced, .due = is_finished),
	LISTED(call, ops, place, OPTIONAL),
	FIELD(call, ops_checked, .due = is_finished),
	FIELD(call, twins_spared, .due = is_finished),
	FIELD(call, values, .due = is_finished),
	FIELD(call, values_seen, .due = is_finished));

RECORD_TYPE(machine,
	NULLABLE(machine, processor, .due = is_known),
	NULLABLE(machine, compiler, .due = is_known),
	NULLABLE(machine, gpu, .due = is_known),
	NULLABLE(machine, triton, .due = is_known),
	NULLABLE(machine, torch_build, OPTIONAL),
	NULLABLE(machine, system, OPTIONAL));

#define COUNT(member) FIELD_AS(run, calls.member, "calls_" #member, &integer_type, .due = is_complete)

// A journal is recognised by its first key: see FOLDER_MARK.
RECORD_TYPE(run,
	FIELD(run, diverge),
	FIELD(run, complete),
	FIELD(run, script),
	FIELD(run, is_module),
	FIELD(run, arguments),
	FIELD(run, seed),
	FIELD(run, debugger),
	NULLABLE(run, python),
	NULLABLE(run, python_version),
	NULLABLE(run, folder),
	NULLABLE(run, rank, OPTIONAL),
	NULLABLE(run, world_size, OPTIONAL),
	NULLABLE(run, process, OPTIONAL),
	NULLABLE(run, pid, OPTIONAL),
	NULLABLE(run, name, OPTIONAL),
	FIELD(run, torch, OPTIONAL),
	FIELD(run, virtual_gpu, OPTIONAL),
	FLATTENED(run, machine, machine),
	FIELD(run, dump_limit_reached, OPTIONAL),
	NESTED(run, stopped_at, source_line, OPTIONAL),
	PATH(run, output, OPTIONAL),
	NULLABLE(run, trouble, .due = is_complete),
	NULLABLE(run, script_status, .due = is_complete),
	NULLABLE(run, script_signal, .due = is_complete),
	COUNT(checked_at_outputs),
	COUNT(examined_again),
	COUNT(raising),
	COUNT(skipped),
	COUNT(replayed),
	COUNT(against_python));

RECORD_TYPE(rank,
	FIELD(rank, rank),
	CHOICE(rank, verdict, verdict, .required = true),
	NULLABLE(rank, trouble),
	NESTED(rank, culprit, place),
	NULLABLE(rank, seed),
	FIELD_AS(rank, found, "found", LIST_OF(&verdict_type)));

CHECKED_RECORD_TYPE(report, check_findings,
	FIELD(report, format, .required = true),
	CHOICE(report, verdict, verdict, .required = true),
	FIELD(report, faithful),
	NESTED(report, first_divergence, divergence),
	NESTED(report, culprit, place),
	LISTED(report, sources, source),
	FLATTENED(report, run, run),
	LISTED(report, findings, finding, .required = true),
	LISTED(report, unchecked, unchecked, .required = true),
	LISTED(report, not_finite, not_finite, OPTIONAL),
	LISTED(report, files, source_file),
	LISTED(report, graphs, graph_file),
	LISTED(report, code, graph_code),
	LISTED(report, calls, call, .required = true),
	LISTED(report, tensors, tensor_record, .required = true),
	LISTED(report, saved_launches, saved_launch),
	LISTED(report, inputs, saved_input),
	LISTED(report, recipes, saved_recipe),
	LISTED(report, storages, saved_storage),
	LISTED(report, inner_values, tensor_record),
	LISTED(report, processes, process, OPTIONAL),
	LISTED(report, ranks, rank, OPTIONAL));
