#include "process/script.h"

#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

// For python -c, whose empty entry would let files in the current folder hide modules.
#define WITHOUT_CWD "import sys; sys.path[:] = filter(None, sys.path); "

// Where the shim and the agent lie, from the folder of this program. Relative paths let an
// installed copy be moved.
static const struct {
	const char *library;
	const char *boot;
} layouts[] = {
	{ "shim/libdiverge-shim.so", BUILD_TO_SOURCE "/shim/boot" },
	{ BIN_TO_PKGLIB "/libdiverge-shim.so", BIN_TO_PKGLIB "/boot" },
};

static char *existing(const char *folder, const char *relative)
{
	auto_free char *path = xasprintf("%s/%s", folder, relative);
	return realpath(path, NULL);
}

static struct error *find_own_folder(char **ret)
{
	auto_free char *program = realpath("/proc/self/exe", NULL);
	if (!program)
		return error_errno("cannot find this program through /proc/self/exe");
	*ret = xstrdup(dirname(program));
	return NULL;
}

static struct error *find_shim(char **library_ret, char **boot_ret)
{
	auto_free char *folder = NULL;
	TRY(find_own_folder(&folder));
	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		auto_free char *library = existing(folder, layouts[i].library);
		auto_free char *boot = existing(folder, layouts[i].boot);
		if (!library || !boot)
			continue;
		if (strchr(boot, ':'))
			return error_format("Python cannot load the agent from %s, because of the"
					    " colon; move diverge",
					    boot);
		*library_ret = take(library);
		*boot_ret = take(boot);
		return NULL;
	}
	return error_format("the shim is missing from %s/" BIN_TO_PKGLIB "; install diverge again",
			    folder);
}

struct error *script_find_own(const char *relative, char **ret)
{
	auto_free char *library = NULL;
	auto_free char *boot = NULL;
	TRY(find_shim(&library, &boot));
	*ret = xasprintf("%s/%s", dirname(boot), relative);
	return NULL;
}

// The interpreter of the virtual or conda environment whose programs are in `folder`; or NULL.
// One that merely lies beside us, as in /usr/local/bin, must not override an activated environment.
static char *environment_python(const char *folder)
{
	auto_free char *venv = existing(folder, "../pyvenv.cfg");
	auto_free char *conda = existing(folder, "../conda-meta");
	auto_free char *python = xasprintf("%s/python3", folder);
	return venv || conda ? process_find(python) : NULL;
}

// Only the interpreter knows where its .pth files lead. It does not import PyTorch to answer.
static bool has_torch(char *python)
{
	static const char program[] = WITHOUT_CWD "from importlib.util import find_spec;"
						  " sys.exit(not find_spec('torch'))";
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct process_spec spec = {
		.argv = (char *const[]){ python, (char *)"-c", (char *)program, NULL },
		.streams = nothing,
		.keep_fd = -1,
	};
	pid_t pid;
	int status;
	auto_error struct error *err = process_spawn(&spec, &pid);
	return !err && TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) == pid && status == 0;
}

struct error *script_find_python(const char *name, char **ret)
{
	if (name) {
		*ret = process_find(name);
		return *ret ? NULL : error_errno("cannot run the Python interpreter %s", name);
	}
	auto_free char *folder = NULL;
	TRY(find_own_folder(&folder));
	auto_free char *own = environment_python(folder);
	auto_free char *usual = process_find("python3");
	if (!usual)
		usual = process_find("python");
	if (!own && !usual)
		return error_format("no Python interpreter in PATH; name one with --python");
	// pipx and uv tool give diverge an environment to itself.
	bool use_own = own && (!usual || has_torch(own) || !has_torch(usual));
	*ret = use_own ? take(own) : take(usual);
	return NULL;
}

static char **make_arguments(const struct session_options *options)
{
	char **argv = NULL;
	size_t count = 0;
	*append(argv, count) = NULL;
	if (options->is_module || options->target[0] == '-')
		*append(argv, count) = (char *)(options->is_module ? "-m" : "--");
	*append(argv, count) = (char *)options->target;
	for (char *const *argument = options->arguments; *argument; argument++)
		*append(argv, count) = *argument;
	*append(argv, count) = NULL;
	return argv;
}

// `argv` lacks its first item, the interpreter.
static struct error *start_python(struct interpreter interpreter, char **argv, int streams,
				  int ending, char *setting, pid_t *pid_ret, int *fd_ret)
{
	auto_free char *python = NULL;
	auto_free char *library = NULL;
	auto_free char *boot = NULL;
	TRY(script_find_python(interpreter.python, &python));
	TRY(find_shim(&library, &boot));

	int ends[2];
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno("cannot make a socket for the agent");
	auto_close int ours = ends[0];
	auto_close int theirs = ends[1];

	// boot/sitecustomize.py takes these out of the environment again.
	const char *before = getenv("PYTHONPATH");
	auto_free char *path =
		xasprintf("PYTHONPATH=%s%s%s", boot, before ? ":" : "", before ? before : "");
	auto_free char *shim = xasprintf("DIVERGE_SHIM=%s", library);
	auto_free char *channel = xasprintf("DIVERGE_CHANNEL=%d", theirs);
	auto_free char *gpu = xasprintf("DIVERGE_VIRTUAL_GPU=%d", interpreter.virtual_gpu);
	argv[0] = python;
	struct process_spec spec = {
		.argv = argv,
		.environment = (char *const[]){ path, shim, channel, gpu, setting, NULL },
		.streams = streams,
		.keep_fd = theirs,
		.own_session = streams >= 0,
		.kept = true,
		.ending = ending,
	};
	TRY(process_spawn(&spec, pid_ret));
	*fd_ret = take_fd(&ours);
	return NULL;
}

struct error *script_start(const struct session_options *options, int streams, int ending,
			   pid_t *pid_ret, int *fd_ret)
{
	if (!options->is_module && access(options->target, R_OK) < 0)
		return error_errno("cannot read the script %s", options->target);
	auto_free char **argv = make_arguments(options);
	return start_python((struct interpreter){ options->python, options->virtual_gpu }, argv,
			    streams, ending, NULL, pid_ret, fd_ret);
}

struct error *script_start_helper(struct interpreter interpreter, const char *module,
				  const char *setting, pid_t *pid_ret, int *fd_ret)
{
	auto_free char *program =
		xasprintf(WITHOUT_CWD "from _diverge.helpers.%s import main; main()", module);
	char *argv[] = { NULL, (char *)"-c", program, NULL };
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	return start_python(interpreter, argv, nothing, 0, (char *)setting, pid_ret, fd_ret);
}
