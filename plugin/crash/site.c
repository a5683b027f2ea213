#include "crash/site.h"

#include "examine/save.h"
#include "examine/unchecked.h"
#include "process/remote.h"

#include <stdio.h>
#include <string.h>

enum {
	MOST_BYTES = 16 << 20,
	STACK_WORDS = 4096,
};

void crash_site_init(struct crash_site *site)
{
	*site = (struct crash_site){ .at = NO_LAUNCH };
}

void crash_site_deinit(struct crash_site *site)
{
	helper_kill(&site->search);
	helper_reap(&site->search);
	free(site->offsets.items);
	free(site->library);
	crash_site_init(site);
}

bool crash_read_running(pid_t pid, uint64_t address, struct message *ret)
{
	uint64_t where[2];
	auto_error struct error *err = remote_read(pid, address, where, sizeof(where));
	if (err || !where[0] || where[1] > MOST_BYTES)
		return false;
	auto_free char *text = xcalloc(where[1] + 1, 1);
	err = remote_read(pid, where[0], text, where[1]);
	if (!err)
		err = message_decode(text, strlen(text), ret);
	return !err && ret->event == EVENT_RUNNING;
}

struct mapping {
	char *file;
	uint64_t start;
	uint64_t end;
	uint64_t offset; // of its start, in the file
};

// The code of `file`; or if that is NULL, the code that `address` lies in.
static struct mapping find_code(pid_t pid, const char *file, uint64_t address)
{
	auto_free char *path = xasprintf("/proc/%d/maps", (int)pid);
	FILE *maps = fopen(path, "re");
	auto_free char *line = NULL;
	struct mapping found = { 0 };
	for (size_t room = 0; maps && !found.file && getline(&line, &room, maps) > 0;) {
		char *rest;
		line[strcspn(line, "\n")] = '\0';
		uint64_t start = strtoull(line, &rest, 16);
		uint64_t end = strtoull(rest + 1, &rest, 16);
		const char *name =
			strncmp(rest, " r-x", strlen(" r-x")) == 0 ? strchr(rest, '/') : NULL;
		if (name && (file ? strcmp(name, file) == 0 : address >= start && address < end))
			found = (struct mapping){ xstrdup(name), start, end,
						  strtoull(rest + strlen(" r-xp "), NULL, 16) };
	}
	if (maps)
		fclose(maps);
	return found;
}

// A debugger that reads no symbols cannot unwind, as from abort(). So any word on the stack that
// points into the kernel is taken for the return from a call.
static struct numbers offsets_in(const struct mapping *code, pid_t pid, uint64_t pc, uint64_t sp)
{
	struct numbers offsets = { 0 };
	for (uint64_t n = 0; n <= STACK_WORDS; n++) {
		uint64_t word = 0;
		auto_error struct error *err =
			n ? remote_read(pid, sp + (n - 1) * sizeof(word), &word, sizeof(word))
			  : NULL;
		uint64_t address = n ? word - 1 : pc;
		uint64_t offset = address - code->start + code->offset;
		if (!err && address >= code->start && address < code->end)
			*list_add(offsets) = (int64_t)offset;
	}
	return offsets;
}

// A call that is not observed tells nothing, but its kernel may be known from an earlier one.
static struct launch_site launch_of_library(const struct graphs *graphs, const char *library)
{
	for (size_t g = graphs->all.count; g-- > 0;) {
		const struct graph *graph = graphs->all.items[g];
		for (size_t p = 0; p < ARRAY_SIZE(graph->phases); p++) {
			const struct graph_phase *phase = &graph->phases[p];
			foreach (launch, phase->code.launches)
				if (strcmp(launch->library, library) == 0)
					return (struct launch_site){
						phase_site(phase),
						launch - phase->code.launches.items
					};
		}
	}
	return NO_LAUNCH;
}

void crash_site_take(struct crash_site *site, struct graphs *graphs, pid_t pid,
		     const struct running_message *running, uint64_t pc, uint64_t sp)
{
	crash_site_deinit(site);
	if (running) {
		site->at.site.call = running->call;
		site->at.launch = running->launch;
		site->since_ms = running->since_ms;
	}
	const struct code_launch *launch =
		phase_launch(graphs_find(graphs, site->at.site.call), site->at.launch);
	struct mapping code =
		find_code(pid, launch && *launch->library ? launch->library : NULL, pc);
	auto_free char *file = code.file;
	if (file && !running)
		site->at = launch_of_library(graphs, file);
	if (file && (crash_site_has_launch(site) || strstr(file, ".main.so"))) {
		site->offsets = offsets_in(&code, pid, pc, sp);
		site->library = take(file);
	}
	if (running && capture_wants(graphs->capture, IMPORTANCE_FINDING))
		site->inputs_saved = save_running(graphs->capture, pid, running);
}

bool crash_site_is_at(const struct crash_site *site, const struct running_message *running)
{
	return call_key_equal(site->at.site.call, running->call) &&
	       site->at.launch == running->launch && site->since_ms == running->since_ms;
}

static struct error *on_message(void *context, const struct message *message)
{
	struct crash_site *site = context;
	const struct code_launch *launch = phase_launch(site->phase, site->at.launch);
	union reply reply = reply_blank(message->event);
	if (message->event == EVENT_CRASH)
		reply.crash = (struct crash_orders){ launch->library, launch->source,
						     launch->origins.argtypes,
						     site->phase->code.options, site->offsets };
	else if (message->event == EVENT_LINE)
		site->line = message->line.line < 0 ? 0 : message->line.line;
	channel_reply(&site->search.channel, &reply);
	return NULL;
}

bool crash_site_start_search(struct crash_site *site, const struct graphs *graphs,
			     const char *python)
{
	site->phase = graphs_find(graphs, site->at.site.call);
	if (!phase_launch(site->phase, site->at.launch) || !site->offsets.count)
		return false;
	site->search = (struct helper){ .on_message = on_message, .context = site };
	auto_error struct error *err = helper_start(
		&site->search, (struct interpreter){ .python = python }, "crash_line", NULL);
	return !err;
}

bool crash_site_continue_search(struct crash_site *site)
{
	auto_error struct error *err = helper_dispatch(&site->search);
	if (!err && helper_is_listening(&site->search))
		return true;
	helper_kill(&site->search);
	helper_reap(&site->search);
	return false;
}
