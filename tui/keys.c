#include "keys.h"

#include "terminal.h"
#include "util/buffer.h"

#include <curses.h>

#define SPECIAL(name) TERMINAL_KEY(KEY_##name)

// clang-format off
const struct binding bindings[] = {
	{ VIEW_ANSWER, { '\n', ' ' }, ACTION_ENTER, "open or close a module, or show an op's tensor", "open" },
	{ VIEW_ANSWER, { 'n' }, ACTION_NEXT, "the modules of the next call", "next call" },
	{ VIEW_ANSWER, { 'N' }, ACTION_PREVIOUS, "those of the previous call", NULL },
	{ VIEW_ANSWER, { 'W' }, ACTION_WORKAROUND, "try workarounds", "workaround" },
	{ VIEW_ANSWER, { 'X' }, ACTION_EXTRACT, "extract a repro", "repro" },

	{ VIEW_TIMELINE, { '\n' }, ACTION_ENTER, "show this tensor, or fold this heading", "tensor" },
	{ VIEW_TIMELINE, { ' ' }, ACTION_TOGGLE, "open an op into its values, or close it", "values" },
	{ VIEW_TIMELINE, { 'n' }, ACTION_NEXT, "next finding; in a search, next match", "finding" },
	{ VIEW_TIMELINE, { 'N' }, ACTION_PREVIOUS, "previous finding or match", NULL },
	{ VIEW_TIMELINE, { '/' }, ACTION_SEARCH, "search ops, modules, lines and kernels", "search" },
	{ VIEW_TIMELINE, { 'f' }, ACTION_FILTER, "show only diverging rows, or all", "filter" },

	{ VIEW_TENSOR, { '\n' }, ACTION_STOP_AT_ELEMENT, "stop in the kernel at this element", "stop here" },
	{ VIEW_TENSOR, { 'n' }, ACTION_NEXT, "next wrong element", "next wrong" },
	{ VIEW_TENSOR, { 'N' }, ACTION_PREVIOUS, "previous wrong element", NULL },
	{ VIEW_TENSOR, { 'w' }, ACTION_WORST, "the worst element", "worst" },
	{ VIEW_TENSOR, { ':' }, ACTION_PROMPT, "go to an index", "index" },
	{ VIEW_TENSOR, { 'y' }, ACTION_ROW_AXIS, "choose the axis of the rows", "rows" },
	{ VIEW_TENSOR, { 'x' }, ACTION_COLUMN_AXIS, "choose the axis of the columns", "columns" },
	{ VIEW_TENSOR, { ']' }, ACTION_SLICE_NEXT, "next slice", "slice" },
	{ VIEW_TENSOR, { '[' }, ACTION_SLICE_PREVIOUS, "previous slice", NULL },
	{ VIEW_TENSOR, { 'a' }, ACTION_SLICE_AXIS, "choose the axis that those two move along", NULL },
	{ VIEW_TENSOR, { 'z' }, ACTION_ZOOM, "one side at full width, or all", "zoom" },

	{ VIEW_MAP, { '\n' }, ACTION_ENTER, "show the worst element of this cell", "elements" },
	{ VIEW_MAP, { 'w' }, ACTION_WORST, "the worst cell", "worst" },

	{ VIEW_SOURCE, { 'n' }, ACTION_NEXT, "next marked lines", "next marked" },
	{ VIEW_SOURCE, { 'N' }, ACTION_PREVIOUS, "previous marked lines", NULL },
	{ VIEW_SOURCE, { ' ' }, ACTION_TOGGLE, "scroll the other pane", "other pane" },
	{ VIEW_SOURCE, { 'z' }, ACTION_ZOOM, "this pane at full width, or both", "zoom" },

	{ VIEW_OUTPUT, { ':' }, ACTION_PROMPT, "type a line for the script to read", "type" },
	{ VIEW_OUTPUT, { KEYS_CONTROL('D') }, ACTION_ENTER, "end the script's input", NULL },

	{ VIEW_KERNEL, { 's', 'n' }, ACTION_STEP_LINE, "step one line", "step" },
	{ VIEW_KERNEL, { 'c' }, ACTION_FINISH_KERNEL, "continue the kernel", "continue" },
	{ VIEW_KERNEL, { ':' }, ACTION_PROMPT, "the gdb prompt; Esc leaves it", "gdb" },
	{ VIEW_KERNEL, { ' ' }, ACTION_TOGGLE, "scroll the next pane", "next pane" },
	{ VIEW_KERNEL, { 'r' }, ACTION_STOP_AT_ELEMENT, "stop at the selected element again", "again" },

	{ SCOPE_LIVE, { 'p' }, ACTION_PAUSE, "pause before the next kernel", "pause" },
	{ SCOPE_LIVE, { 's' }, ACTION_STEP_KERNEL, "step to the next kernel", "step" },
	{ SCOPE_LIVE, { 'c' }, ACTION_CONTINUE, "continue", "continue" },
	{ SCOPE_LIVE, { 'd' }, ACTION_RUN_TO_DIVERGENCE, "run to the next divergence", "to divergence" },
	{ SCOPE_LIVE, { 'b' }, ACTION_BREAK, "break on a kernel, op, module or line, or stop to", "break" },
	{ SCOPE_LIVE, { 'r' }, ACTION_RESTART, "restart the script, with the same breakpoints", NULL },

	{ SCOPE_EVERYWHERE, { 'k', SPECIAL(UP) }, ACTION_UP, "up", NULL },
	{ SCOPE_EVERYWHERE, { 'j', SPECIAL(DOWN) }, ACTION_DOWN, "down", NULL },
	{ SCOPE_EVERYWHERE, { 'h', SPECIAL(LEFT) }, ACTION_LEFT, "left, or close", NULL },
	{ SCOPE_EVERYWHERE, { 'l', SPECIAL(RIGHT) }, ACTION_RIGHT, "right, or open", NULL },
	{ SCOPE_EVERYWHERE, { KEYS_CONTROL('B'), KEYS_CONTROL('U'), SPECIAL(PPAGE) }, ACTION_PAGE_UP, "a page up", NULL },
	{ SCOPE_EVERYWHERE, { KEYS_CONTROL('F'), KEYS_CONTROL('D'), SPECIAL(NPAGE) }, ACTION_PAGE_DOWN, "a page down", NULL },
	{ SCOPE_EVERYWHERE, { 'g', SPECIAL(HOME) }, ACTION_FIRST, "to the top", NULL },
	{ SCOPE_EVERYWHERE, { 'G', SPECIAL(END) }, ACTION_LAST, "to the bottom", NULL },
	{ SCOPE_EVERYWHERE, { '0' }, ACTION_VIEW + VIEW_ANSWER, "the answer, and the tree of modules", NULL },
	{ SCOPE_EVERYWHERE, { '1' }, ACTION_VIEW + VIEW_TIMELINE, "the timeline of ops", NULL },
	{ SCOPE_EVERYWHERE, { '2' }, ACTION_VIEW + VIEW_TENSOR, "the selected tensor's elements", NULL },
	{ SCOPE_EVERYWHERE, { '3' }, ACTION_VIEW + VIEW_MAP, "its heat map", NULL },
	{ SCOPE_EVERYWHERE, { '4' }, ACTION_VIEW + VIEW_SOURCE, "its Python and generated source", NULL },
	{ SCOPE_EVERYWHERE, { '5' }, ACTION_VIEW + VIEW_VERDICT, "every finding, and what was not checked", NULL },
	{ SCOPE_EVERYWHERE, { '6' }, ACTION_VIEW + VIEW_OUTPUT, "what the script printed", NULL },
	{ SCOPE_EVERYWHERE, { '7' }, ACTION_VIEW + VIEW_KERNEL, "the kernel that is stopped", NULL },
	{ SCOPE_EVERYWHERE, { '\t' }, ACTION_NEXT_VIEW, "the next view", NULL },
	{ SCOPE_EVERYWHERE, { SPECIAL(BTAB) }, ACTION_PREVIOUS_VIEW, "the previous view", NULL },
	{ SCOPE_EVERYWHERE, { 'P' }, ACTION_NEXT_PROCESS, "the next process of the run", NULL },
	{ SCOPE_EVERYWHERE, { KEYS_ESCAPE, SPECIAL(BACKSPACE) }, ACTION_BACK, "go back, or end a search", NULL },
	{ SCOPE_EVERYWHERE, { 'K' }, ACTION_STOP_AT_ELEMENT, "stop in the kernel at the selected element", NULL },
	{ SCOPE_EVERYWHERE, { 'e' }, ACTION_EXPORT, "export the selected tensor", NULL },
	{ SCOPE_EVERYWHERE, { 'X' }, ACTION_EXTRACT, "extract a repro of the selected finding", NULL },
	{ SCOPE_EVERYWHERE, { 'W' }, ACTION_WORKAROUND, "try workarounds for it", NULL },
	{ SCOPE_EVERYWHERE, { 'M' }, ACTION_MARKDOWN, "write the report as Markdown", NULL },
	{ SCOPE_EVERYWHERE, { KEYS_CONTROL('C') }, ACTION_INTERRUPT, "interrupt what is running, or quit", NULL },
	{ SCOPE_EVERYWHERE, { KEYS_CONTROL('L') }, ACTION_REDRAW, "redraw", NULL },
	{ SCOPE_EVERYWHERE, { '?' }, ACTION_HELP, "these keys", "keys" },
	{ SCOPE_EVERYWHERE, { 'q' }, ACTION_QUIT, "quit", "quit" },
};
// clang-format on

const size_t n_bindings = ARRAY_SIZE(bindings);

static const struct {
	int key;
	const char *name;
} names[] = {
	{ '\n', "Enter" },
	{ ' ', "Space" },
	{ '\t', "Tab" },
	{ KEYS_ESCAPE, "Esc" },
	{ SPECIAL(UP), "Up" },
	{ SPECIAL(DOWN), "Down" },
	{ SPECIAL(LEFT), "Left" },
	{ SPECIAL(RIGHT), "Right" },
	{ SPECIAL(PPAGE), "PgUp" },
	{ SPECIAL(NPAGE), "PgDn" },
	{ SPECIAL(HOME), "Home" },
	{ SPECIAL(END), "End" },
	{ SPECIAL(BTAB), "Shift-Tab" },
	{ SPECIAL(BACKSPACE), "Backspace" },
};

int keys_action(enum view_id view, int key)
{
	for (size_t i = 0; key && i < n_bindings; i++)
		for (int k = 0; k < KEYS_PER_BINDING; k++)
			if (bindings[i].keys[k] == key &&
			    (bindings[i].scope == (int)view || bindings[i].scope >= N_VIEWS))
				return bindings[i].action;
	return ACTION_NONE;
}

static void add_name(struct buffer *words, int key)
{
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (names[i].key == key) {
			buffer_printf(words, "%s", names[i].name);
			return;
		}
	}
	buffer_printf(words, key < ' ' ? "^%c" : "%c", key < ' ' ? key + '@' : key);
}

char *keys_in_words(const struct binding *binding, bool all)
{
	struct buffer words = { 0 };
	for (int k = 0; k < (all ? KEYS_PER_BINDING : 1) && binding->keys[k]; k++) {
		buffer_printf(&words, "%s", k ? " " : "");
		add_name(&words, binding->keys[k]);
	}
	return buffer_take(&words);
}
