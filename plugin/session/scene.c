#include "session/scene.h"

#include "session/launch.h"
#include "session/remote.h"

#include <stdio.h>
#include <string.h>

enum {
	MOST_BYTES = 16 << 20,
	STACK_WORDS = 4096,
};

void scene_deinit(struct scene *scene)
{
	child_kill(&scene->autopsy);
	child_reap(&scene->autopsy);
	json_decref(scene->launch);
	json_decref(scene->orders);
	json_decref(scene->offsets);
	free(scene->library);
	*scene = (struct scene){ 0 };
}

json_t *scene_read_running(pid_t pid, uint64_t running)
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
static json_t *launch_of_library(const struct catalog *catalog, const char *library)
{
	for (size_t g = catalog->n_graphs; g-- > 0;) {
		for (size_t p = 0; p < ARRAY_SIZE(catalog->graphs[g]->phases); p++) {
			size_t i;
			json_t *launch;
			json_array_foreach (field(catalog->graphs[g]->phases[p].code, "launches"),
					    i, launch)
				if (strcmp(field_string(launch, "library"), library) == 0)
					return json_pack("{s:I, s:b, s:I}", "graph",
							 (json_int_t)catalog->graphs[g]->number,
							 "backward", p == 1, "launch",
							 (json_int_t)i);
		}
	}
	return NULL;
}

void scene_take(struct scene *scene, struct catalog *catalog, pid_t pid, json_t *launch,
		uint64_t pc, uint64_t sp)
{
	scene_deinit(scene);
	const char *library = json_string_value(field(catalog_launch(catalog, launch), "library"));
	struct mapping code = find_code(pid, library, pc);
	auto_free char *file = code.file;
	scene->launch = launch || !file ? launch : launch_of_library(catalog, file);
	if (file && (scene->launch || strstr(file, ".main.so"))) {
		scene->offsets = offsets_in(&code, pid, pc, sp);
		scene->library = take(file);
	}
	if (field(launch, "storages") && capture_wants(catalog->capture, IMPORTANCE_FINDING)) {
		auto_json json_t *place = catalog_place(catalog, launch, -1);
		scene->inputs_saved =
			launch_save(catalog->capture, pid, place, launch, IMPORTANCE_FINDING);
	}
}

static struct error *on_message(void *context, const char *event, json_t *message)
{
	struct scene *scene = context;
	if (strcmp(event, "line") == 0)
		scene->line = field_integer(message, "line", 0);
	child_reply(&scene->autopsy, json_incref(scene->orders));
	return NULL;
}

bool scene_start_autopsy(struct scene *scene, const struct catalog *catalog, const char *python)
{
	const struct phase *phase = catalog_find(catalog, scene->launch);
	const json_t *launch = catalog_launch(catalog, scene->launch);
	if (!launch || !json_array_size(scene->offsets))
		return false;
	scene->orders = json_pack("{s:s, s:O}", "do", "rerun", "offsets", scene->offsets);
	fields_copy(scene->orders, launch,
		    (const char *const[]){ "library", "source", "argtypes", NULL });
	fields_copy(scene->orders, phase->code, (const char *const[]){ "options", NULL });
	scene->autopsy = (struct child){ .on_message = on_message, .context = scene };
	auto_error struct error *err =
	    child_start_module(&scene->autopsy, python, "crash_line", NULL);
	return !err;
}

bool scene_continue_autopsy(struct scene *scene)
{
	auto_error struct error *err = child_dispatch(&scene->autopsy);
	if (!err && child_is_listening(&scene->autopsy))
		return true;
	child_kill(&scene->autopsy);
	child_reap(&scene->autopsy);
	return false;
}
