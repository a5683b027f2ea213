// The call stack: the generated kernel's line, above the user's own frames.
#include "dap/adapter.h"

#include "dap/sources.h"
#include "report/paragraphs.h"
#include "report/words.h"
#include "util/text.h"

#include <string.h>

struct error *on_threads(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	auto_free char *call = call_in_words(adapter->walk.call);
	wire_respond(&adapter->wire, request,
		     json_pack("{s:[{s:i, s:o}]}", "threads", "id", THREAD_ID, "name",
			       json_text(*call ? call : "script")));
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
	if (!err && !line && stop->row)
		line = listing_holder(&listing, field_string(row_in_kernel(stop->row), "value"));
	int64_t op = stop->row ? field_integer(stop->row->place, "op_index", -2) : -2;
	for (size_t i = err ? 0 : listing.lines.count; i > 0 && !line; i--)
		line = listing.about[i - 1].op == op ? i : 0;
	for (size_t i = 0; !err && i < listing.lines.count && !line; i++)
		if (strstr(listing.lines.items[i], " kernel(") ||
		    strncmp(listing.lines.items[i], "def ", 4) == 0)
			line = i + 1;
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
	if (!line && field_integer(adapter->finding, "launch", -1) == stop->launch)
		line = (size_t)field_integer(adapter->finding, "kernel_line", 0);
	json_t *frame =
		add_frame(adapter, frames, field_string(walk_launch(walk, stop->launch), "name"),
			  path, (int64_t)(line ? line : line_of_stop(walk, stop)));
	json_object_set_new(frame, "id", json_integer(KERNEL_FRAME));
	// An editor then shows the user's own line first.
	if (stop->row && !line)
		json_object_set_new(field(frame, "source"), "presentationHint",
				    json_string("deemphasize"));
}

static void add_user_frame(struct adapter *adapter, json_t *frames, const char *name,
			   const json_t *place)
{
	auto_free char *path = field(place, "file")
				       ? source_of_user(&adapter->walk, field_string(place, "file"))
				       : NULL;
	add_frame(adapter, frames, name, path, field_integer(place, "line", 1));
}

static void add_op_frames(struct adapter *adapter, json_t *frames, const json_t *place)
{
	const json_t *stack = field(walk_origin(&adapter->walk, place), "stack");
	size_t depth = json_array_size(stack);
	auto_free char *op = op_in_words(place);
	const char *function = field_string(json_array_get(stack, depth - 1), "function");
	bool backward = strcmp(field_string(place, "phase"), "backward") == 0;
	auto_free char *name = xasprintf("%s%s%s%s", function, *function ? ": " : "",
					 backward ? "gradient of " : "", op);
	add_user_frame(adapter, frames, name, place);
	for (size_t i = depth ? depth - 1 : 0; i-- > 0;)
		add_user_frame(adapter, frames, field_string(json_array_get(stack, i), "function"),
			       json_array_get(stack, i));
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
	const json_t *place = stop->row ? stop->row->place : field(adapter->finding, "culprit");
	if (place)
		add_op_frames(adapter, frames, place);
	if (field(adapter->walk.call, "file") || !json_array_size(frames))
		add_user_frame(adapter, frames, "the compiled call", adapter->walk.call);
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
	const json_t *finding = adapter->finding;
	if (!finding)
		return error_format("it is not stopped at a finding");
	json_t *paragraphs = paragraphs_of_finding(finding);
	json_object_del(json_array_get(paragraphs, 0), "label");
	auto_free char *text = paragraphs_as_text(paragraphs);
	wire_respond(&adapter->wire, request,
		     json_pack("{s:s, s:o, s:s}", "exceptionId", field_string(finding, "verdict"),
			       "description", json_text(text), "breakMode", "always"));
	return NULL;
}
