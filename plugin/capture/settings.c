#include "capture/settings.h"

#include "capture/folder.h"
#include "capture/remedy.h"

struct settings_file {
	struct texts shown;
};

static RECORD_TYPE(settings_file, FIELD(settings_file, shown));

struct texts settings_load(const char *capture, const struct report *report,
			   const struct finding *finding, struct arena *arena)
{
	const struct saved_recipe *saved = remedy_find_recipe(report, finding);
	if (!saved)
		return (struct texts){ 0 };
	struct settings_file file = { 0 };
	auto_buffer struct buffer text = { 0 };
	auto_error struct error *err = folder_read_inside(capture, saved->path, &text);
	if (!err)
		err = record_parse(&settings_file_type, buffer_text(&text), text.length,
				   READ_STORED, arena, &file);
	return err ? (struct texts){ 0 } : file.shown;
}
