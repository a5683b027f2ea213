// The reading half of capture.h.
#include "capture/capture.h"
#include "capture/folder.h"
#include "capture/journal.h"
#include "capture/validity.h"

#include <errno.h>
#include <fcntl.h>

static struct error *parse_report(const struct buffer *text, json_t **ret)
{
	json_error_t problem;
	*ret = json_loadb(buffer_text(text), text->length, 0, &problem);
	return *ret ? validity_check(*ret)
		    : error_format("is damaged: line %d: %s", problem.line, problem.text);
}

static struct error *parse_journal(const struct buffer *text, json_t **ret)
{
	struct journal *journal = journal_create();
	struct error *err = journal_parse(journal, buffer_text(text), text->length);
	*ret = err ? NULL : journal_report(journal);
	journal_destroy(journal);
	return err ? error_prefix(err, "is damaged") : validity_check(*ret);
}

// `*ret` stays NULL if there is no such file.
static struct error *load(int folder, const char *path, const char *name,
			  struct error *(*parse)(const struct buffer *text, json_t **ret),
			  json_t **ret)
{
	auto_buffer struct buffer text = { 0 };
	if (!folder_read_file(folder, name, &text))
		return errno == ENOENT ? NULL : folder_read_error(path, name);
	auto_json json_t *report = NULL;
	auto_error struct error *err = parse(&text, &report);
	if (err)
		return error_format("%s/%s %s", path, name, err->message);
	*ret = take(report);
	return NULL;
}

struct error *capture_load_report(const char *path, json_t **ret)
{
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return error_errno("cannot open the capture %s", path);
	auto_json json_t *report = NULL;
	auto_json json_t *so_far = NULL;
	TRY(load(folder, path, FOLDER_REPORT, parse_report, &report));
	if (field_flag(report, "complete")) {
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
