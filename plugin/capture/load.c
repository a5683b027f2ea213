// The reading half of capture.h.
#include "capture/capture.h"
#include "capture/folder.h"
#include "capture/journal.h"
#include "verdict/verdict.h"

#include <errno.h>
#include <fcntl.h>

static struct error *check_report(const json_t *report)
{
	static const char *const lists[] = { "findings", "unchecked", "tensors", "calls" };
	int64_t format = field_integer(report, "format", 0);
	if (format > CAPTURE_FORMAT)
		return error_format("is in format %lld, and this diverge reads up to format %d;"
				    " use a newer diverge",
				    (long long)format, CAPTURE_FORMAT);
	enum verdict verdict;
	if (format < 1 || !verdict_parse(field_string(report, "verdict"), &verdict))
		return error_format("is damaged: it has no format or no verdict");
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
		if (!json_is_array(field(report, lists[i])))
			return error_format("is damaged: it has no list of %s", lists[i]);
	return NULL;
}

static struct error *load_journal(int folder, json_t **ret)
{
	auto_buffer struct buffer text = { 0 };
	if (!folder_read_file(folder, FOLDER_JOURNAL, &text))
		return error_errno("cannot be read");
	struct journal *journal = journal_create();
	struct error *err = journal_parse(journal, buffer_text(&text), text.length);
	if (!err)
		*ret = journal_report(journal);
	journal_destroy(journal);
	return error_prefix(err, "is damaged");
}

struct error *capture_load_report(const char *path, json_t **ret)
{
	auto_close int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (folder < 0)
		return error_errno("cannot open the capture %s", path);
	auto_buffer struct buffer text = { 0 };
	if (!folder_read_file(folder, FOLDER_REPORT, &text))
		return errno == ENOENT
			       ? error_format("%s is not a capture: it has no " FOLDER_REPORT, path)
			       : error_errno("cannot read %s/" FOLDER_REPORT, path);

	json_error_t problem;
	auto_json json_t *report = json_loadb(buffer_text(&text), text.length, 0, &problem);
	auto_error struct error *err =
		report ? check_report(report)
		       : error_format("is damaged: line %d: %s", problem.line, problem.text);
	if (err)
		return error_format("%s/" FOLDER_REPORT " %s", path, err->message);
	if (field_flag(report, "complete")) {
		*ret = take(report);
		return NULL;
	}
	err = load_journal(folder, ret);
	return err ? error_format("%s/" FOLDER_JOURNAL " %s", path, err->message) : NULL;
}
