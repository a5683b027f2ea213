#include "capture/load.h"

#include "capture/folder.h"
#include "capture/journal.h"
#include "util/json.h"

#include <errno.h>
#include <fcntl.h>

static struct error *parse_report(const struct buffer *text, struct report **ret)
{
	json_error_t problem;
	auto_json json_t *document = json_loadb(buffer_text(text), text->length, 0, &problem);
	if (!document)
		return error_format("is damaged: line %d: %s", problem.line, problem.text);
	int64_t format = field_integer(document, "format", 0);
	if (format > CAPTURE_FORMAT)
		return error_format("is in format %lld, and this diverge reads up to format %d;"
				    " use a newer diverge",
				    (long long)format, CAPTURE_FORMAT);
	struct report *report = *ret = report_create(NULL);
	report->document = arena_keep_json(report->arena, document);
	TRY(error_prefix(record_read(&report_type, document, READ_STORED, report->arena, report),
			 "is damaged"));
	if (report->processes.count)
		report->verdict = ledger_judge(report_summarise_own(report), 0).verdict;
	return NULL;
}

static struct error *parse_journal(const struct buffer *text, struct report **ret)
{
	struct journal *journal = journal_create();
	struct error *err = journal_parse(journal, buffer_text(text), text->length);
	*ret = err ? NULL : journal_report(journal);
	journal_destroy(journal);
	return error_prefix(err ? err : report_type.check(*ret), "is damaged");
}

// `*ret` stays NULL if there is no such file.
static struct error *load(int folder, const char *path, const char *name,
			  struct error *(*parse)(const struct buffer *text, struct report **ret),
			  struct report **ret)
{
	auto_buffer struct buffer text = { 0 };
	if (!folder_read_file(folder, name, &text))
		return errno == ENOENT ? NULL : folder_read_error(path, name);
	auto_report struct report *report = NULL;
	auto_error struct error *err = parse(&text, &report);
	if (err)
		return error_format("%s/%s %s", path, name, err->message);
	*ret = take(report);
	return NULL;
}

struct error *capture_load_report(const char *path, struct report **ret)
{
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return error_errno("cannot open the capture %s", path);
	auto_report struct report *report = NULL;
	auto_report struct report *so_far = NULL;
	TRY(load(folder, path, FOLDER_REPORT, parse_report, &report));
	if (report && report->run.complete) {
		*ret = take(report);
		return NULL;
	}
	TRY(load(folder, path, FOLDER_JOURNAL, parse_journal, &so_far));
	if (!so_far)
		return error_format(
			report ? "%s is damaged: its run did not end, and it has no " FOLDER_JOURNAL
			       : "%s is not a capture: it has no " FOLDER_REPORT,
			path);
	*ret = take(so_far);
	return NULL;
}

struct origins capture_load_origins(const char *path, const struct graph_code *code,
				    struct arena *arena)
{
	struct origins origins;
	auto_buffer struct buffer text = { 0 };
	auto_error struct error *err = folder_read_inside(path, code ? code->origins : "", &text);
	if (!err)
		err = record_parse(&origins_type, buffer_text(&text), text.length, READ_STORED,
				   arena, &origins);
	return err ? BLANK(origins) : origins;
}

// A report that was read is given back as it came, so that no field is lost. The other processes of
// its run, and a set of ranks, add to it.
static json_t *document_of(const struct report *report)
{
	json_t *document =
		report->document ? json_copy(report->document) : record_write(&report_type, report);
	if (report->processes.count) {
		enum verdict verdict = ledger_judge(report_summarise(report), 0).verdict;
		json_object_set_new(document, "verdict", record_write(&verdict_type, &verdict));
		json_object_set_new(document, "processes",
				    record_write(LIST_OF(&process_type), &report->processes));
		json_object_set_new(
			document, "script_status",
			record_write(&integer_or_null_type, &report->run.script_status));
		json_object_set_new(
			document, "script_signal",
			record_write(&integer_or_null_type, &report->run.script_signal));
	}
	if (report->ranks.count) {
		json_object_set_new(document, "ranks",
				    record_write(LIST_OF(&rank_type), &report->ranks));
		json_object_set_new(
			document, "trouble",
			record_write(&text_or_null_type, (const void *)&report->run.trouble));
	}
	return document;
}

bool report_print_json(FILE *out, const struct report *report)
{
	auto_json json_t *document = document_of(report);
	return json_dumpf(document, out, JSON_INDENT(1) | JSON_ENSURE_ASCII) == 0 &&
	       fputc('\n', out) != EOF;
}
