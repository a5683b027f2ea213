// Hovers and the debug console: NAME[.SIDE][INDEX]..., or a command for the debugger.
#include "dap/adapter.h"

#include "dap/names.h"

#include <string.h>

#define DEBUGGER_PREFIX "-exec "

// Consumes `variable`.
static void answer(struct adapter *adapter, const json_t *request, json_t *variable)
{
	json_object_set(variable, "result", field(variable, "value"));
	json_object_del(variable, "value");
	json_object_del(variable, "name");
	wire_respond(&adapter->wire, request, variable);
}

static struct error *ask_debugger(struct adapter *adapter, json_t *request, const char *command)
{
	struct rerun *rerun = adapter->inside.rerun;
	if (adapter->question || adapter->state == ADAPTER_IN_KERNEL)
		return error_format("the debugger is busy");
	if (rerun && rerun_view(rerun).can_step) {
		adapter->answer_start = strlen(rerun_view(rerun).console);
		adapter->line_asked_at = rerun_view(rerun).line;
		rerun_command(rerun, command);
	} else if (rerun || !adapter->session || !session_ask_debugger(adapter->session, command)) {
		return error_format("no debugger is attached here");
	}
	adapter->question = json_incref(request);
	return NULL;
}

void evaluate_dispatch(struct adapter *adapter)
{
	struct rerun *rerun = adapter->inside.rerun;
	auto_free char *text =
		!rerun && adapter->session ? session_take_answer(adapter->session) : NULL;
	struct stepper_view view =
		rerun && adapter->question ? rerun_view(rerun) : (struct stepper_view){ 0 };
	if (view.stopped)
		text = xstrdup(view.console + (adapter->answer_start <= strlen(view.console)
						       ? adapter->answer_start
						       : 0));
	if (!text || !adapter->question)
		return;
	// The transcript begins with the command.
	char *start = strncmp(text, "(gdb) ", strlen("(gdb) ")) == 0 ? strchrnul(text, '\n') : text;
	start += *start == '\n';
	size_t length = strlen(start);
	if (length && start[length - 1] == '\n')
		start[length - 1] = '\0';
	auto_json json_t *request = take(adapter->question);
	answer(adapter, request, variable_of_text("", start));
	if (view.stopped && view.line != adapter->line_asked_at)
		control_announce_stop(adapter, "step", NULL);
}

void evaluate_abandon(struct adapter *adapter)
{
	auto_json json_t *request = take(adapter->question);
	if (request)
		wire_refuse(&adapter->wire, request, error_format("the debugger has ended"), false);
}

static json_t *find_local(struct adapter *adapter, const char *name)
{
	struct rerun *rerun = adapter->inside.rerun;
	struct stepper_view view = rerun ? rerun_view(rerun) : (struct stepper_view){ 0 };
	for (size_t i = 0; view.stopped && i < view.locals->count; i++) {
		if (strcmp(view.locals->items[i].name, name) == 0) {
			auto_free char *value = local_in_words(&view.locals->items[i], -1);
			return variable_of_text(name, value);
		}
	}
	return NULL;
}

// Takes ".compiled" or the like off the end of `text`. N_SIDES if there is none.
static enum side take_side(char *text)
{
	char *dot = strrchr(text, '.');
	for (enum side side = 0; dot && side < N_SIDES; side++) {
		if (strcmp(dot + 1, side_names[side]) == 0) {
			*dot = '\0';
			return side;
		}
	}
	return N_SIDES;
}

static struct error *evaluate_tensor(struct adapter *adapter, char *text, json_t **ret)
{
	const struct walk *walk = &adapter->walk;
	enum side side = take_side(text);
	const char *rest = strchrnul(text, '[');
	auto_free char *name = xasprintf("%.*s", (int)(rest - text), text);
	side = side == N_SIDES ? take_side(name) : side;
	struct entry entry = *name ? find_by_name(walk, name) : (struct entry){ 0 };
	if (!entry_exists(entry))
		return error_format("this call has no tensor '%.100s' that was seen; give a "
				    "variable or an op, perhaps with "
				    "a slice, or " DEBUGGER_PREFIX "and a gdb command",
				    name);
	if (!*rest && side == N_SIDES) {
		*ret = variable_of_tensor(&adapter->references, walk->capture, name, entry);
		return NULL;
	}
	const struct sides *sides;
	TRY(references_open(&adapter->references, walk->capture, entry, &sides));
	struct slice slice = slice_whole(sides);
	while (*rest == '[')
		TRY(slice_apply(&slice, &rest));
	if (*rest)
		return error_format(
			"only .eager, .compiled, .difference or .float64 can follow a slice");
	side = side == N_SIDES && entry.input ? SIDE_EAGER : side;
	if (!side_exists(sides, side))
		return error_format("it has no float64 side");
	*ret = side == N_SIDES ? variable_of_slice(&adapter->references, name, &slice)
			       : variable_of_side(&adapter->references, name, &slice, side);
	return NULL;
}

struct error *on_evaluate(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	const char *expression = field_string(arguments, "expression");
	bool typed = strcmp(field_string(arguments, "context"), "repl") == 0;
	// Hovering over text, or watching it, must never run it.
	if (typed && strncmp(expression, DEBUGGER_PREFIX, strlen(DEBUGGER_PREFIX)) == 0)
		return ask_debugger(adapter, request, expression + strlen(DEBUGGER_PREFIX));
	if (typed && adapter->state == ADAPTER_RUNNING && adapter->session) {
		auto_free char *line = xasprintf("%s\n", expression);
		session_send_input(adapter->session, line);
		answer(adapter, request, variable_of_text("", ""));
		return NULL;
	}
	TRY(control_need_stop(adapter));
	auto_free char *text = xstrdup(expression + strspn(expression, " "));
	for (size_t length = strlen(text); length && text[length - 1] == ' ';)
		text[--length] = '\0';
	json_t *variable = find_local(adapter, text);
	if (!variable)
		TRY(evaluate_tensor(adapter, text, &variable));
	answer(adapter, request, variable);
	return NULL;
}
