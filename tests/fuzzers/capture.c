// Puts the input in place of one file of a capture, by its looks, and reads that capture as the
// front ends do. FUZZ_CAPTURE names a copy of the fixture, which this damages.
#include "fuzzer.h"

#include "capture/folder.h"
#include "capture/load.h"
#include "capture/mapped.h"
#include "extract/writer.h"
#include "report/markdown.h"
#include "report/numbers.h"
#include "report/text.h"

#include <fcntl.h>
#include <string.h>

static const char *file_like(const uint8_t *bytes, size_t length)
{
	static const char *const starts[][2] = {
		{ "{\"run\"", FOLDER_JOURNAL },
		{ "{\"ops\"", "graphs/0-forward-origins.json" },
		{ "{\"lines\"", "recipes/0-call-1.json" },
		{ "{", FOLDER_REPORT },
	};
	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (length >= strlen(starts[i][0]) &&
		    memcmp(bytes, starts[i][0], strlen(starts[i][0])) == 0)
			return starts[i][1];
	return "tensors/0000.safetensors";
}

static void read_tensor(const char *capture, const struct tensor_record *tensor)
{
	struct mapped file = { 0 };
	struct sides sides;
	auto_error struct error *err = mapped_sides(&file, capture, tensor, &sides);
	if (!err && tensor_count(&sides.compiled)) {
		compare(&sides.compiled, &sides.eager, &(struct compare_options){ .threads = 1 });
		free(index_in_words(&sides.compiled, index_of_worst(&sides, tensor)));
	}
	mapped_deinit(&file);
}

static void read_recipe(const char *capture, const struct report *report)
{
	struct recipe recipe;
	auto_error struct error *err = recipe_init(&recipe, capture, report, 1);
	if (!err) {
		auto_excerpt struct excerpt excerpt;
		excerpt_init(&excerpt, &recipe);
		excerpt_add_mentioned(&excerpt);
		excerpt_grow(&excerpt, 1);
		excerpt_mend(&excerpt);
		free(writer_script(&excerpt, &(struct change){ 0 }));
		free(writer_data_script(&excerpt));
	}
	recipe_deinit(&recipe);
}

static void read_capture(const char *capture)
{
	auto_report struct report *report = NULL;
	auto_error struct error *err = capture_load_report(capture, &report);
	FILE *sink = err ? NULL : fopen("/dev/null", "we");
	if (!sink)
		return;
	report_print_answer(sink, report, "capture");
	report_print_full(sink, report);
	markdown_print(sink, capture, report);
	fclose(sink);
	foreach (tensor, report->tensors)
		read_tensor(capture, tensor);
	read_recipe(capture, report);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
	const char *capture = getenv("FUZZ_CAPTURE");
	auto_close int folder = capture ? open(capture, O_RDONLY | O_DIRECTORY) : -1;
	const char *name = file_like(bytes, length);
	// The journal is read only where there is no finished report.
	const char *hidden = strcmp(name, FOLDER_JOURNAL) == 0 ? FOLDER_REPORT : name;
	if (renameat(folder, hidden, folder, "original") < 0)
		abort();
	FILE *file = folder_create_file(folder, name);
	if (!file || fwrite(bytes, 1, length, file) != length || fclose(file) != 0)
		abort();
	read_capture(capture);
	renameat(folder, "original", folder, hidden);
	return 0;
}
