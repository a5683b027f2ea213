// The interpreter, and what it says of PyTorch, the compiler and the GPU.
#include "doctor/doctor.h"

#include "process/script.h"
#include "util/buffer.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FACTS_MARK "\nfacts "

static struct error *ask_python(const char *name, json_t **ret)
{
	auto_free char *python = NULL;
	auto_free char *script = NULL;
	TRY(script_find_python(name, &python));
	TRY(script_find_own("doctor/facts.py", &script));
	int ends[2];
	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno("cannot make a pipe");
	auto_close int ours = ends[0];
	pid_t pid;
	struct process_spec spec = { .argv = (char *const[]){ python, script, NULL },
				     .streams = ends[1],
				     .keep_fd = -1 };
	struct error *err = process_spawn(&spec, &pid);
	close(ends[1]);
	if (err)
		return err;
	auto_buffer struct buffer said = { 0 };
	const char *facts = NULL;
	char piece[4096];
	// A compile worker may keep the pipe open, so the answer ends the reading too.
	for (ssize_t got; !(facts && strchr(facts + 1, '\n')) &&
			  (got = TEMP_FAILURE_RETRY(read(ours, piece, sizeof(piece)))) > 0;) {
		buffer_append(&said, piece, (size_t)got);
		facts = strstr(buffer_text(&said), FACTS_MARK);
	}
	process_kill(pid);
	*ret = facts ? json_loads(facts + strlen(FACTS_MARK), JSON_DISABLE_EOF_CHECK, NULL) : NULL;
	return *ret ? NULL
		    : error_format(
			      "%s does not run a script; name Python 3.10 or later with --python",
			      python);
}

static const char *why_not(const struct doctor *doctor, const char *fact)
{
	return field_string(field(doctor->facts, "why"), fact);
}

static void check_compiler(struct doctor *doctor)
{
	const char *compiler = field_string(doctor->facts, "compiler");
	if (!*compiler)
		doctor_say(doctor, HEALTH_FAILED, "compiler",
			   "Inductor finds no C++ compiler; install g++, or set CXX");
	else if (!field_flag(doctor->facts, "headers"))
		doctor_say(doctor, HEALTH_FAILED, "compiler",
			   "Python.h is missing; install Python's headers, as in python3-dev");
	else if (!field(doctor->facts, "vectors"))
		doctor_say(doctor, HEALTH_NOTE, "compiler",
			   "%s, but Inductor generates scalar kernels, in which many faults do not "
			   "show;"
			   " with conda-forge's PyTorch, load libsleef.so with RTLD_GLOBAL first",
			   compiler);
	else
		doctor_say(doctor, HEALTH_OK, "compiler", "%s, with %s", compiler,
			   field_string(doctor->facts, "vectors"));
}

static bool is_too_old(const char *torch)
{
	return strverscmp(torch, "2.10") < 0;
}

void doctor_check_python(struct doctor *doctor)
{
	auto_error struct error *err = ask_python(doctor->options->python, &doctor->facts);
	if (err) {
		doctor_say(doctor, HEALTH_FAILED, "interpreter", "%s", err->message);
		return;
	}
	doctor_say(doctor, HEALTH_OK, "interpreter", "Python %s, %s",
		   field_string(doctor->facts, "python"),
		   field_string(doctor->facts, "executable"));
	const char *torch = field_string(doctor->facts, "torch");
	if (!*torch) {
		doctor_say(doctor, HEALTH_FAILED, "PyTorch",
			   "%s; install it with pip install torch, or name another interpreter "
			   "with --python",
			   why_not(doctor, "torch"));
	} else if (is_too_old(torch)) {
		doctor_say(doctor, HEALTH_FAILED, "PyTorch", "%s is too old; install 2.10 or later",
			   torch);
	} else {
		doctor_say(doctor, HEALTH_OK, "PyTorch", "%s", torch);
		check_compiler(doctor);
	}
}

static bool check_device(struct doctor *doctor)
{
	const json_t *facts = doctor->facts;
	if (!field(facts, "driver")) {
		doctor_say(doctor, HEALTH_NOTE, "driver",
			   "none; for a GPU, install NVIDIA's driver, or give the container --gpus "
			   "all");
		doctor_say(doctor, HEALTH_NOTE, "GPU", "none without a driver");
		return false;
	}
	doctor_say(doctor, HEALTH_OK, "driver", "for CUDA %s", field_string(facts, "driver"));
	if (field(facts, "gpu"))
		doctor_say(doctor, HEALTH_OK, "GPU", "%s", field_string(facts, "gpu"));
	else if (!field(facts, "cuda"))
		doctor_say(doctor, HEALTH_NOTE, "GPU",
			   "this PyTorch has no CUDA; install a CUDA build of it");
	else
		doctor_say(doctor, HEALTH_NOTE, "GPU",
			   "%s; check CUDA_VISIBLE_DEVICES, and that the driver serves CUDA %s",
			   why_not(doctor, "gpu"), field_string(facts, "cuda"));
	return field(facts, "gpu") != NULL;
}

const char *doctor_check_gpu(struct doctor *doctor)
{
	const char *setting = getenv("TRITON_INTERPRET");
	bool interpreted = setting && strcmp(setting, "1") == 0;
	if (!doctor->facts || (!check_device(doctor) && !interpreted))
		return NULL;
	if (!field(doctor->facts, "triton")) {
		doctor_say(doctor, HEALTH_FAILED, "Triton",
			   "%s; install the triton that this PyTorch requires",
			   why_not(doctor, "triton"));
		return NULL;
	}
	doctor_say(doctor, HEALTH_OK, "Triton", "%s", field_string(doctor->facts, "triton"));
	return interpreted ? "interpreter" : "cuda";
}
