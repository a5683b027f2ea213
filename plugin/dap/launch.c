// Starts and ends a run. The fields of "launch" become a command line, so both are checked alike.
#include "dap/adapter.h"

#include "capture/ranks.h"
#include "dap/sources.h"
#include "util/text.h"

#include <signal.h>
#include <string.h>

static const struct {
	const char *field;
	const char *option;
	const char *subject; // a word in any complaint about it
} fields[] = {
	{ "python", "--python", "interpreter" },
	{ "debugger", "--debugger", "debugger" },
	{ "out", "--out", NULL },
	{ "keep", "--keep", NULL },
	{ "maxDump", "--max-dump", NULL },
	{ "rtol", "--rtol", NULL },
	{ "atol", "--atol", NULL },
	{ "seed", "--seed", NULL },
	{ "timeout", "--timeout", NULL },
	{ "calls", "--calls", NULL },
	{ "taps", "--taps", NULL },
	{ "allow", "--allow", NULL },
	{ "virtualGpu", "--virtual-gpu", NULL },
	{ "checkDynamo", "--check-dynamo", NULL },
};

struct error *in_editors_words(struct error *error)
{
	auto_error struct error *original = error;
	const char *words = original->message;
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		const char *at = strstr(words, fields[i].option);
		if (at)
			return error_format("%.*s\"%s\" in launch.json%s", (int)(at - words), words,
					    fields[i].field, at + strlen(fields[i].option));
	}
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (fields[i].subject && strstr(words, fields[i].subject))
			return error_format("%s; set \"%s\" in launch.json", words,
					    fields[i].field);
	return take(original);
}

static void add_word(struct lines *words, const char *word)
{
	*list_add(*words) = xstrdup(word);
}

static struct error *add_strings(struct lines *words, const json_t *list, const char *name)
{
	bool fits = !list || json_is_array(list);
	size_t i;
	json_t *item;
	json_array_foreach (list, i, item) {
		fits &= json_is_string(item);
		if (fits)
			add_word(words, json_string_value(item));
	}
	return fits ? NULL : error_format("\"%s\" must be a list of strings", name);
}

static void add_option(struct lines *words, const char *option, const json_t *value)
{
	if (json_is_true(value)) {
		add_word(words, option);
	} else if (json_is_array(value)) {
		for (size_t i = 0; i < json_array_size(value); i++) {
			const char *item = json_string_value(json_array_get(value, i));
			*list_add(*words) = xasprintf("%s=%s", option, item ? item : "?");
		}
	} else if (value && !json_is_false(value)) {
		auto_free char *plain = json_dumps(value, JSON_ENCODE_ANY);
		*list_add(*words) = xasprintf(
			"%s=%s", option, json_is_string(value) ? json_string_value(value) : plain);
	}
}

static struct error *make_words(const json_t *arguments, struct lines *words)
{
	static const char *const targets[] = { "capture", "module", "program" };
	const char *target = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
		if (!field(arguments, targets[i]))
			continue;
		if (target || !*field_string(arguments, targets[i]))
			return error_format(
				"give one of \"program\", \"module\" and \"capture\", as a string");
		target = targets[i];
	}
	if (!target)
		return error_format("set \"program\" in launch.json to the script to run");
	add_word(words, "diverge");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		add_option(words, fields[i].option, field(arguments, fields[i].field));
	add_word(words, strcmp(target, "module") == 0 ? "-m" : "--");
	add_word(words, field_string(arguments, target));
	return add_strings(words, field(arguments, "args"), "args");
}

static struct error *enter_environment(const json_t *arguments)
{
	json_t *settings = field(arguments, "env");
	if (field(arguments, "cwd") && chdir(field_string(arguments, "cwd")) < 0)
		return error_errno("cannot enter \"cwd\", %s", field_string(arguments, "cwd"));
	if (settings && !json_is_object(settings))
		return error_format("\"env\" must be an object");
	const char *name;
	json_t *value;
	json_object_foreach (settings, name, value)
		if (json_is_null(value) ? unsetenv(name) < 0
					: !json_is_string(value) ||
						  setenv(name, json_string_value(value), true) < 0)
			return error_format("\"env\" cannot set '%s'; give a string, or null",
					    name);
	return NULL;
}

static struct error *start(struct adapter *adapter)
{
	struct launch_config *config = &adapter->config;
	TRY(make_words(config->arguments, &config->words));
	config->argv = (char **)xcalloc(config->words.count + 1, sizeof(char *));
	for (size_t i = 0; i < config->words.count; i++)
		config->argv[i] = config->words.items[i];
	TRY(cli_init(&config->cli, config->argv));
	TRY(enter_environment(config->arguments));
	struct session_options *options = &config->cli.session;
	config->is_saved = field(config->arguments, "capture") != NULL;
	if (config->is_saved) {
		struct report *report;
		auto_free char *folder = NULL;
		TRY(ranks_load_report(options->target, PROCESS_GRAVEST, &report, &folder));
		config->capture = source_resolved(folder);
		control_take_ended_run(adapter, report);
		return NULL;
	}
	config->capture = xstrdup(options->capture.path);
	options->own_terminal = options->all_inputs = true;
	TRY(session_create(options, &adapter->session));
	session_run_to(adapter->session, GOAL_CALL);
	return NULL;
}

struct error *on_launch(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	if (adapter->state != ADAPTER_IDLE)
		return error_format("a script has been launched already");
	json_t *kept = json_incref((json_t *)arguments);
	launch_end(adapter);
	adapter->config = (struct launch_config){ .arguments = kept };
	struct error *err = start(adapter);
	if (err)
		return in_editors_words(err);
	adapter->config.request = json_incref(request);
	adapter->state = ADAPTER_RUNNING;
	adapter->pace = field_flag(arguments, "stopOnEntry") ? PACE_ENTRY : PACE_RUN;
	breakpoints_begin_run(&adapter->breakpoints);
	return NULL;
}

struct error *on_restart(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	const json_t *latest = field(arguments, "arguments");
	auto_json json_t *again =
		json_incref((json_t *)(latest ? latest : adapter->config.arguments));
	if (!again)
		return error_format("nothing has been launched");
	// A relative folder would be entered twice.
	if (json_equal(field(again, "cwd"), field(adapter->config.arguments, "cwd")))
		json_object_del(again, "cwd");
	launch_end(adapter);
	wire_event(&adapter->wire, "continued", json_pack("{s:i}", "threadId", THREAD_ID));
	struct error *err = on_launch(adapter, request, again);
	if (err)
		wire_event(&adapter->wire, "terminated", NULL);
	return err;
}

struct error *on_terminate(struct adapter *adapter, json_t *request, const json_t *arguments)
{
	(void)arguments;
	wire_respond(&adapter->wire, request, NULL);
	if (adapter->state == ADAPTER_IDLE) {
		wire_event(&adapter->wire, "terminated", NULL);
		return NULL;
	}
	inside_leave(adapter);
	if (adapter->session)
		session_interrupt(adapter->session, SIGINT);
	json_object_set_new(adapter->config.arguments, "noDebug", json_true());
	adapter->state = ADAPTER_RUNNING;
	adapter->configured = true;
	return NULL;
}

// The script's terminal ends lines with "\r\n", and a read may end inside a character.
static void pass_output(struct adapter *adapter, bool last)
{
	struct buffer *output = &adapter->output;
	session_take_output(adapter->session, output);
	auto_buffer struct buffer text = { 0 };
	size_t at = 0;
	while (at < output->length) {
		const char *next = output->data + at;
		uint32_t code;
		size_t length = *next ? text_decode((const unsigned char *)next, &code) : 1;
		size_t left = output->length - at;
		if (!last && (length ? *next == '\r' && left == 1 : left < 4))
			break;
		length = length ? length : 1;
		if (*next && !(next[0] == '\r' && next[1] == '\n'))
			buffer_append(&text, next, length);
		at += length;
	}
	if (at)
		buffer_drop(output, at);
	if (text.length)
		adapter_say(adapter, "stdout", text.data);
}

void launch_dispatch(struct adapter *adapter)
{
	struct session *session = adapter->session;
	struct session_status status = { .state = SESSION_RUNNING };
	if (session) {
		session_dispatch(session);
		status = session_status(session);
		pass_output(adapter, status.state == SESSION_ENDED);
	}
	if (session && adapter->state == ADAPTER_RUNNING && status.state != SESSION_PAUSED) {
		auto_free char *words = session_status_in_words(&status);
		adapter_show_progress(adapter, words);
	}
	if (!adapter->config.request || status.state == SESSION_STARTING ||
	    status.state == SESSION_STOPPING)
		return;
	// The answer waits for the debugger, so that a failure to start is the launch's own.
	auto_json json_t *request = take(adapter->config.request);
	if (status.state != SESSION_ENDED || session_report(session)) {
		wire_respond(&adapter->wire, request, NULL);
		return;
	}
	wire_refuse(&adapter->wire, request,
		    in_editors_words(error_format("%s", session_trouble(session))), true);
	launch_end(adapter);
	wire_event(&adapter->wire, "terminated", NULL);
}

static void end_session(struct session *session)
{
	// The second interrupt waives the script's moment of grace.
	session_interrupt(session, 0);
	session_interrupt(session, 0);
	while (session_status(session).state != SESSION_ENDED)
		session_dispatch(session);
	session_destroy(session);
}

void launch_end(struct adapter *adapter)
{
	struct launch_config *config = &adapter->config;
	evaluate_abandon(adapter);
	inside_leave(adapter);
	adapter_show_progress(adapter, NULL);
	if (config->request)
		wire_refuse(&adapter->wire, config->request, error_format("cancelled"), false);
	if (adapter->session)
		end_session(take(adapter->session));
	references_clear(&adapter->references);
	walk_deinit(&adapter->walk);
	report_release(take(adapter->gravest));
	free(adapter->unwalked.items);
	adapter->unwalked = (struct numbers){ 0 };
	buffer_deinit(&adapter->output);
	free(take(adapter->trouble));
	cli_deinit(&config->cli);
	json_decref(config->request);
	json_decref(config->arguments);
	lines_deinit(&config->words);
	free((void *)config->argv);
	free(config->capture);
	*config = (struct launch_config){ 0 };
	adapter->state = ADAPTER_IDLE;
	adapter->finding = NULL;
	adapter->pause_seen = false;
}
