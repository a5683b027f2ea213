#include "crash/site.h"

#include "examine/save.h"
#include "process/remote.h"

#include <stdio.h>
#include <string.h>

enum {
	MOST_BYTES = 16 << 20,
	STACK_WORDS = 4096,
};

void site_deinit(struct site *site)
{
	helper_kill(&site->autopsy);
	helper_reap(&site->autopsy);
	json_decref(site->launch);
	json_decref(site->orders);
	json_decref(site->offsets);
	free(site->library);
	*site = (struct site){ 0 };
}

json_t *site_read_running(pid_t pid, uint64_t running)
{
	uint64_t where[2];
	auto_error struct error *err = remote_read(pid, running, where, sizeof(where));
	if (err || !where[0] || where[1] > MOST_BYTES)
		return NULL;
	auto_free char *text = xcalloc(where[1] + 1, 1);
	err = remote_read(pid, where[0], text, where[1]);
	return err ? NULL : json_loads(text, 0, NULL);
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
static json_t *offsets_in(const struct mapping *code, pid_t pid, uint64_t pc, uint64_t sp)
{
	json_t *offsets = json_array();
	for (uint64_t n = 0; n <= STACK_WORDS; n++) {
		uint64_t word = 0;
		auto_error struct error *err =
			n ? remote_read(pid, sp + (n - 1) * sizeof(word), &word, sizeof(word))
			  : NULL;
		uint64_t address = n ? word - 1 : pc;
		uint64_t offset = address - code->start + code->offset;
		if (!err && address >= code->start && address < code->end)
			json_array_append_new(offsets, json_integer((json_int_t)offset));
	}
	return offsets;
}

// A call that is not observed tells nothing, but its kernel may be known from an earlier one.
static json_t *launch_of_library(const struct graphs *graphs, const char *library)
{
	for (size_t g = graphs->n_graphs; g-- > 0;) {
		for (size_t p = 0; p < ARRAY_SIZE(graphs->items[g]->phases); p++) {
			size_t i;
			json_t *launch;
			json_array_foreach (field(graphs->items[g]->phases[p].code, "launches"),
					    i, launch)
				if (strcmp(field_string(launch, "library"), library) == 0)
					return json_pack("{s:I, s:b, s:I}", "graph",
							 (json_int_t)graphs->items[g]->number,
							 "backward", p == 1, "launch",
							 (json_int_t)i);
		}
	}
	return NULL;
}

void site_take(struct site *site, struct graphs *graphs, pid_t pid, json_t *launch,
		uint64_t pc, uint64_t sp)
{
	site_deinit(site);
	const char *library = json_string_value(field(graphs_launch(graphs, launch), "library"));
	struct mapping code = find_code(pid, library, pc);
	auto_free char *file = code.file;
	site->launch = launch || !file ? launch : launch_of_library(graphs, file);
	if (file && (site->launch || strstr(file, ".main.so"))) {
		site->offsets = offsets_in(&code, pid, pc, sp);
		site->library = take(file);
	}
	if (field(launch, "storages") && capture_wants(graphs->capture, IMPORTANCE_FINDING)) {
		auto_json json_t *place = graphs_place(graphs, launch, -1);
		site->inputs_saved =
			launch_save(graphs->capture, pid, place, launch, IMPORTANCE_FINDING);
	}
}

static struct error *on_message(void *context, const char *event, json_t *message)
{
	struct site *site = context;
	if (strcmp(event, "line") == 0)
		site->line = field_integer(message, "line", 0);
	helper_reply(&site->autopsy, json_incref(site->orders));
	return NULL;
}

bool site_start_autopsy(struct site *site, const struct graphs *graphs, const char *python)
{
	const struct phase *phase = graphs_find(graphs, site->launch);
	const json_t *launch = graphs_launch(graphs, site->launch);
	if (!launch || !json_array_size(site->offsets))
		return false;
	site->orders = json_pack("{s:s, s:O}", "do", "rerun", "offsets", site->offsets);
	fields_copy(site->orders, launch,
		    (const char *const[]){ "library", "source", "argtypes", NULL });
	fields_copy(site->orders, phase->code, (const char *const[]){ "options", NULL });
	site->autopsy = (struct helper){ .on_message = on_message, .context = site };
	auto_error struct error *err = helper_start_module(&site->autopsy, python, "autopsy", NULL);
	return !err;
}

bool site_continue_autopsy(struct site *site)
{
	auto_error struct error *err = helper_dispatch(&site->autopsy);
	if (!err && helper_is_listening(&site->autopsy))
		return true;
	helper_kill(&site->autopsy);
	helper_reap(&site->autopsy);
	return false;
}
