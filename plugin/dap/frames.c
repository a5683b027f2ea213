// The call stack: the generated kernel's line, above the user's own frames.
#include "dap/adapter.h"

#include "dap/sources.h"
#include "report/paragraphs.h"
#include "report/words.h"
#include "util/text.h"

#include <string.h>
#include <sys/param.h>

struct error *on_threads(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	auto_free char *call = call_in_words(walk_call_key(&adapter->walk));
	auto_free char *process = report_process_in_words(*call ? adapter->walk.report : NULL);
	auto_free char *name = xasprintf("%s%s%s", process, *process ? ": " : "", call);
	wire_respond(&adapter->wire, request,
		     json_pack("{s:[{s:i, s:o}]}", "threads", "id", THREAD_ID, "name",
			       json_text(*name ? name : "script")));
	return NULL;
}

// Returns the frame, which belongs to `frames`. `path` may be NULL.
static json_t *add_frame(const struct adapter *adapter, json_t *frames, const char *name,
			 const char *path, int64_t line)
{
	const json_t *last = json_array_get(frames, json_array_size(frames) - 1);
	auto_free char *label = text_printable(name);
	auto_free char *file = text_printable(path ? basename(path) : "");
	json_t *frame = json_pack("{s:I, s:o, s:I, s:i}", "id",
				  (json_int_t)field_integer(last, "id", KERNEL_FRAME) + 1, "name",
				  json_text(label), "line",
				  (json_int_t)(path ? line + adapter->line_offset : 0), "column",
				  path ? 1 + adapter->column_offset : 0);
	if (path)
		json_object_set_new(
			frame, "source",
			json_pack("{s:o, s:o}", "name", json_text(file), "path", json_text(path)));
	json_array_append_new(frames, frame);
	return frame;
}

// An op's last line gives its result. One that only moves elements has none, but a variable holds
// it.
static size_t line_of_stop(const struct walk *walk, const struct stop *stop)
{
	struct listing listing;
	auto_error struct error *err = walk_listing(walk, stop->launch, &listing);
	size_t line = listing.call_line;
	const struct tensor_record *tensor = stop->row ? row_in_kernel(stop->row) : NULL;
	if (!err && !line && tensor)
		line = listing_holder(&listing, tensor->value);
	int64_t op = stop->row ? stop->row->place->op_index : -1;
	for (size_t i = err || op < 0 ? 0 : listing.lines.count; i > 0 && !line; i--)
		line = listing.about[i - 1].op == op ? i : 0;
	if (!err && !line)
		line = listing_entry(&listing);
	listing_deinit(&listing);
	return line ? line : 1;
}

static void add_kernel_frame(struct adapter *adapter, json_t *frames, const struct stop *stop)
{
	const struct walk *walk = &adapter->walk;
	auto_free char *path = source_of_launch(walk, stop->launch);
	if (!path)
		return;
	size_t line = adapter->inside.rerun ? rerun_view(adapter->inside.rerun).line
					    : adapter->generated_line;
	const struct finding *finding = adapter->finding;
	if (!line && finding && finding->launch == stop->launch)
		line = (size_t)MAX(finding->kernel_line, 0);
	json_t *frame = add_frame(adapter, frames, walk_launch(walk, stop->launch)->name, path,
				  (int64_t)(line ? line : line_of_stop(walk, stop)));
	json_object_set_new(frame, "id", json_integer(KERNEL_FRAME));
	// An editor then shows the user's own line first.
	if (stop->row && !line)
		json_object_set_new(field(frame, "source"), "presentationHint",
				    json_string("deemphasize"));
}

static void add_user_frame(struct adapter *adapter, json_t *frames, const char *name,
			   const char *file, int64_t line)
{
	auto_free char *path = *file ? source_of_user(&adapter->walk, file) : NULL;
	add_frame(adapter, frames, name, path, line < 0 ? 1 : line);
}

static void add_op_frames(struct adapter *adapter, json_t *frames, const struct place *place)
{
	const struct op_origin *origin = walk_origin(&adapter->walk, place);
	size_t depth = origin ? origin->stack.count : 0;
	auto_free char *op = op_in_words(place);
	const char *function = depth ? origin->stack.items[depth - 1].function : "";
	auto_free char *name = xasprintf("%s%s%s%s", function, *function ? ": " : "",
					 place_is_gradient(place) ? "gradient of " : "", op);
	add_user_frame(adapter, frames, name, place->file, place->line);
	for (size_t i = depth ? depth - 1 : 0; i-- > 0;) {
		const struct python_frame *caller = &origin->stack.items[i];
		add_user_frame(adapter, frames, caller->function, caller->file, caller->line);
	}
}

static void add_frames(struct adapter *adapter, json_t *frames)
{
	const struct stop *stop = walk_current(&adapter->walk);
	if (!stop) {
		struct session_status status = adapter->session ? session_status(adapter->session)
								: (struct session_status){ 0 };
		auto_free char *words = session_status_in_words(&status);
		json_object_set_new(add_frame(adapter, frames, words, NULL, 0), "presentationHint",
				    json_string("label"));
		return;
	}
	add_kernel_frame(adapter, frames, stop);
	const struct place *culprit = adapter->finding ? adapter->finding->culprit : NULL;
	const struct place *place = stop->row ? stop->row->place : culprit;
	if (place)
		add_op_frames(adapter, frames, place);
	const struct call *call = adapter->walk.call;
	if (call && *call->file)
		add_user_frame(adapter, frames, "the compiled call", call->file, call->line);
	else if (!json_array_size(frames))
		add_frame(adapter, frames, "the compiled call", NULL, 0);
}

struct error *on_stack_trace(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	TRY(control_need_stop(adapter));
	auto_json json_t *all = json_array();
	add_frames(adapter, all);
	json_t *frames = json_array();
	size_t levels = (size_t)field_integer(arguments, "levels", 0);
	for (size_t i = (size_t)field_integer(arguments, "startFrame", 0);
	     i < json_array_size(all) && (!levels || json_array_size(frames) < levels); i++)
		json_array_append(frames, json_array_get(all, i));
	wire_respond(&adapter->wire, request,
		     json_pack("{s:o, s:I}", "stackFrames", frames, "totalFrames",
			       (json_int_t)json_array_size(all)));
	return NULL;
}

struct error *on_exception_info(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	const struct finding *finding = adapter->finding;
	if (!finding)
		return error_format("it is not stopped at a finding");
	struct paragraphs paragraphs = paragraphs_of_finding(adapter->walk.report, finding);
	// The editor shows the verdict itself, as the exception's id.
	paragraphs.items[0].label[0] = '\0';
	auto_free char *text = paragraphs_as_text(paragraphs);
	wire_respond(&adapter->wire, request,
		     json_pack("{s:s, s:o, s:s}", "exceptionId", verdict_name(finding->verdict),
			       "description", json_text(text), "breakMode", "always"));
	return NULL;
}
