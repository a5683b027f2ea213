#include "report/backend_table.h"

#include "report/markup.h"
#include "report/words.h"
#include "util/text.h"

#define DISTANCES "Largest difference from eager | Largest error against float64 | RMS error"

static void put_largest(FILE *out, const struct float64_error *error)
{
	if (!error) {
		fputs(" |", out);
		return;
	}
	fprintf(out, " %.2g", error->max_abs);
	if (error->not_finite > 0)
		fprintf(out, ", and %s where a side is NaN or infinite",
			text_count(error->not_finite).text);
	fputs(" |", out);
}

// Ends a row. Either may be NULL.
static void put_distances(FILE *out, const struct float64_error *from_eager,
			  const struct float64_error *from_float64)
{
	put_largest(out, from_eager);
	put_largest(out, from_float64);
	if (from_float64)
		fprintf(out, " %.2g", from_float64->rms);
	fputs(" |\n", out);
}

void backend_table_print(FILE *out, const struct report *report, const struct backends *backends)
{
	auto_free char *words = xasprintf(
		"%s was run in each of these ways, on PyTorch %s%s. The figures cover all its "
		"%s.%s%s%s",
		backends->of_repro ? "The repro"
				   : "There is no repro, so the whole saved call, as a script,",
		backends->torch, virtual_in_words(&report->run),
		backends->gradients ? "gradients" : "outputs",
		*backends->no_float64 ? " There are none against float64, because " : "",
		backends->no_float64, *backends->no_float64 ? "." : "");
	markup_line(out, "\n", words);
	fputs("\n| Run | Its assertion | " DISTANCES " |\n| --- | --- | ---: | ---: | ---: |\n"
	      "| not compiled | |",
	      out);
	put_distances(out, NULL, backends->eager_from_float64);
	foreach (run, backends->runs) {
		auto_free char *name = xasprintf("backend=\"%s\"%s%s", run->backend,
						 *run->setting ? ", " : "", run->setting);
		fputs("| ", out);
		markup_text(out, name);
		fprintf(out, " | %s |",
			run->outcome == OUTCOME_BREAKS
				? "not reached"
				: choice_name(&backend_outcome_type, run->outcome));
		put_distances(out, run->from_eager, run->from_float64);
	}
}

void backend_table_print_known(FILE *out, const struct report *report,
			       const struct finding *finding)
{
	const struct tensor_record *tensor = report_tensor(report, finding->tensor);
	if (!tensor || !(tensor->max_abs >= 0))
		return;
	fputs("\nIn the run itself, at the tensor that shows this:\n"
	      "\n| Run | " DISTANCES " |\n| --- | ---: | ---: | ---: |\n| not compiled |",
	      out);
	put_distances(out, NULL, tensor->eager_vs_float64);
	const struct float64_error from_eager = {
		.max_abs = tensor->max_abs,
		.not_finite = (int64_t)((uint64_t)tensor->nan_mismatches +
					(uint64_t)tensor->inf_mismatches),
	};
	fputs("| compiled |", out);
	put_distances(out, &from_eager, tensor->compiled_vs_float64);
}
