#include "debugger/gdb.h"

#include "util/buffer.h"
#include "util/process.h"

#include <string.h>

#define DEVICE_FAULT "CUDA_EXCEPTION_"
#define NO_DEBUGGER "no debugger: neither cuda-gdb nor gdb is in PATH; "

enum {
	LAST_DEVICE_FAULT = 48,
};

static const char *const arguments[] = {
	"--interpreter=mi3",
	"--nx",
	"--quiet",
	"-iex=set auto-load off",
	// Reading libtorch's symbols would triple the time of "import torch". Addresses come from
	// the agent instead.
	"-iex=set auto-solib-add off",
	"-iex=set debuginfod enabled off",
	"-iex=set mi-async on",
	"-iex=set breakpoint always-inserted on",
	// gdb 13 steps over a breakpoint by running a copy of the instruction elsewhere, and does
	// not adjust an AVX-512 one that is relative to its own address. A kernel that begins with
	// such a load of a constant then computes with garbage.
	"-iex=set displaced-stepping off",
	"-iex=set print thread-events off",
	"-iex=handle all nostop noprint pass",
	"-iex=handle SIGINT nostop noprint pass",
};

// The system's own come first.
static const struct installer {
	const char *program;
	const char *command;
	const char *with_sudo; // NULL if it does not need root
} installers[] = {
	// A fresh container has no lists of packages.
	{ "apt-get", "apt-get update && apt-get install -y gdb",
	  "sudo apt-get update && sudo apt-get install -y gdb" },
	{ "dnf", "dnf install -y gdb", "sudo dnf install -y gdb" },
	{ "zypper", "zypper install -y gdb", "sudo zypper install -y gdb" },
	{ "pacman", "pacman -S gdb", "sudo pacman -S gdb" },
	{ "conda", "conda install -y -c conda-forge gdb", NULL },
	{ "micromamba", "micromamba install -y -c conda-forge gdb", NULL },
};

static bool is_in_path(const char *program)
{
	auto_free char *path = process_find(program);
	return path != NULL;
}

static struct error *advise_installing(void)
{
	bool is_root = geteuid() == 0;
	for (size_t i = 0; i < ARRAY_SIZE(installers); i++) {
		const struct installer *installer = &installers[i];
		bool sudo = installer->with_sudo && !is_root;
		if (is_in_path(installer->program) && (!sudo || is_in_path("sudo")))
			return error_format(NO_DEBUGGER "name one with --debugger, or run: %s",
					    sudo ? installer->with_sudo : installer->command);
	}
	return error_format(NO_DEBUGGER "install gdb, or name one with --debugger");
}

struct error *gdb_find(const char *name, bool for_device, char **ret)
{
	static const char *const usual[] = { "gdb", "cuda-gdb" };
	*ret = process_find(name ? name : usual[for_device]);
	if (!*ret && name)
		return error_errno("cannot run the debugger %s", name);
	if (!*ret)
		*ret = process_find(usual[!for_device]);
	if (!*ret)
		return advise_installing();
	return NULL;
}

struct error *gdb_start(const char *path, bool symbols, mi_handler *on_event, void *context,
			struct mi_client **ret)
{
	char *argv[ARRAY_SIZE(arguments) + 3] = { (char *)path };
	for (size_t i = 0; i < ARRAY_SIZE(arguments); i++)
		argv[i + 1] = (char *)arguments[i];
	argv[ARRAY_SIZE(arguments) + 1] = symbols ? NULL : (char *)"--readnever";
	return mi_client_create(argv, on_event, context, ret);
}

bool gdb_failed(const struct mi_record *reply)
{
	return strcmp(reply->class, "error") == 0;
}

struct error *gdb_check_attach(const char *path, const struct mi_record *reply)
{
	if (!gdb_failed(reply))
		return NULL;
	const char *words = mi_string(&reply->value, "msg");
	const char *last_line = strrchr(words, '\n');
	return error_format("%s was refused permission to trace the script (%s); allow ptrace: set"
			    " kernel.yama.ptrace_scope to 0 or 1, or give the container"
			    " --cap-add=SYS_PTRACE, and do not run diverge under another tracer",
			    path, last_line && last_line[1] ? last_line + 1 : words);
}

char *gdb_quote(const char *text)
{
	struct buffer quoted = { 0 };
	buffer_printf(&quoted, "\"");
	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		if (*at < ' ' || *at == '"' || *at == '\\')
			buffer_printf(&quoted, "\\%03o", *at);
		else
			buffer_append(&quoted, at, 1);
	buffer_printf(&quoted, "\"");
	return buffer_take(&quoted);
}

void gdb_ask_kind(struct mi_client *client, mi_handler *on_reply)
{
	mi_client_send(client, on_reply, "-info-gdb-mi-command cuda-focus-query");
}

bool gdb_is_cuda(const struct mi_record *reply)
{
	return strcmp(mi_string(mi_find(&reply->value, "command"), "exists"), "true") == 0;
}

// It takes the device over once it has read the symbols of libcuda.so, which it then cannot open.
void gdb_keep_off_device(struct mi_client *client)
{
	mi_client_send(client, NULL, "-gdb-set sysroot /proc/self/nowhere");
}

// Each version has only some of these numbers, and refuses the others.
void gdb_stop_at_device_faults(struct mi_client *client)
{
	for (int number = 0; number <= LAST_DEVICE_FAULT; number++)
		mi_client_send(client, NULL,
			       "-interpreter-exec console \"handle " DEVICE_FAULT "%d stop\"",
			       number);
}

const char *gdb_device_fault(const struct mi_value *stop)
{
	bool is_one =
		strncmp(mi_string(stop, "signal-name"), DEVICE_FAULT, strlen(DEVICE_FAULT)) == 0;
	return is_one ? mi_string(stop, "signal-meaning") : NULL;
}
