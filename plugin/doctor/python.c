// The interpreter, and what it says of PyTorch, the compiler and the GPU.
#include "doctor/doctor.h"

#include "process/script.h"
#include "util/buffer.h"
#include "util/process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define FACTS_MARK "\nfacts "

// Why a fact is unset.
struct reasons {
	const char *torch;
	const char *triton;
	const char *gpu;
};

// What shim/doctor/facts.py prints. Any may be unset.
struct facts {
	const char *python;
	const char *executable;
	const char *torch;
	const char *oldest_torch; // that the agent supports
	const char *cuda;	  // that PyTorch was built for
	const char *compiler;
	bool headers;
	const char *vectors;
	const char *triton;
	const char *driver;
	const char *gpu;
	struct reasons why;
};

// clang-format off
static RECORD_TYPE(reasons,
	FIELD(reasons, torch),
	FIELD(reasons, triton),
	FIELD(reasons, gpu));

static RECORD_TYPE(facts,
	FIELD(facts, python),
	FIELD(facts, executable),
	FIELD(facts, torch),
	FIELD(facts, oldest_torch),
	NULLABLE(facts, cuda),
	FIELD(facts, compiler),
	FIELD(facts, headers),
	NULLABLE(facts, vectors),
	FIELD(facts, triton),
	FIELD(facts, driver),
	FIELD(facts, gpu),
	NESTED(facts, why, reasons));
// clang-format on

static bool parse_facts(const char *line, struct arena *arena, struct facts *ret)
{
	auto_error struct error *err =
		record_parse(&facts_type, line, strcspn(line, "\n"), READ_STORED, arena, ret);
	return !err;
}

static struct error *ask_python(const char *name, struct arena *arena, struct facts *ret)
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
	if (facts && parse_facts(facts + strlen(FACTS_MARK), arena, ret))
		return NULL;
	return error_format("%s does not run a script; name Python 3.10 or later with --python",
			    python);
}

static void check_compiler(struct doctor *doctor)
{
	const char *compiler = doctor->facts->compiler;
	if (!*compiler)
		doctor_say(doctor, HEALTH_FAILED, "compiler",
			   "Inductor finds no C++ compiler; install g++, or set CXX");
	else if (!doctor->facts->headers)
		doctor_say(doctor, HEALTH_FAILED, "compiler",
			   "Python.h is missing; install Python's headers, as in python3-dev");
	else if (!*doctor->facts->vectors)
		doctor_say(doctor, HEALTH_NOTE, "compiler",
			   "%s, but Inductor generates scalar kernels, in which many faults do not "
			   "show;"
			   " with conda-forge's PyTorch, load libsleef.so with RTLD_GLOBAL first",
			   compiler);
	else
		doctor_say(doctor, HEALTH_OK, "compiler", "%s, with %s", compiler,
			   doctor->facts->vectors);
}

void doctor_check_python(struct doctor *doctor)
{
	struct facts facts = BLANK(facts);
	auto_error struct error *err = ask_python(doctor->options->python, doctor->arena, &facts);
	if (err) {
		doctor_say(doctor, HEALTH_FAILED, "interpreter", "%s", err->message);
		return;
	}
	doctor->facts = arena_new(doctor->arena, facts);
	doctor_say(doctor, HEALTH_OK, "interpreter", "Python %s, %s", doctor->facts->python,
		   doctor->facts->executable);
	const char *torch = doctor->facts->torch;
	if (!*torch) {
		doctor_say(doctor, HEALTH_FAILED, "PyTorch",
			   "%s; install it with pip install torch, or name another interpreter "
			   "with --python",
			   doctor->facts->why.torch);
	} else if (strverscmp(torch, doctor->facts->oldest_torch) < 0) {
		doctor_say(doctor, HEALTH_FAILED, "PyTorch", "%s is too old; install %s or later",
			   torch, doctor->facts->oldest_torch);
	} else {
		doctor_say(doctor, HEALTH_OK, "PyTorch", "%s", torch);
		check_compiler(doctor);
	}
}

static bool check_device(struct doctor *doctor)
{
	const struct facts *facts = doctor->facts;
	if (!*facts->driver) {
		doctor_say(doctor, HEALTH_NOTE, "driver",
			   "none; for a GPU, install NVIDIA's driver, or give the container --gpus "
			   "all");
		doctor_say(
			doctor, HEALTH_NOTE, "GPU",
			"none without a driver; --virtual-gpu runs CUDA scripts on a model of one");
		return false;
	}
	doctor_say(doctor, HEALTH_OK, "driver", "for CUDA %s", facts->driver);
	if (*facts->gpu)
		doctor_say(doctor, HEALTH_OK, "GPU", "%s", facts->gpu);
	else if (!*facts->cuda)
		doctor_say(doctor, HEALTH_NOTE, "GPU",
			   "this PyTorch has no CUDA; install a CUDA build of it");
	else
		doctor_say(doctor, HEALTH_NOTE, "GPU",
			   "%s; check CUDA_VISIBLE_DEVICES, and that the driver serves CUDA %s",
			   doctor->facts->why.gpu, facts->cuda);
	return *facts->gpu != '\0';
}

const char *doctor_check_gpu(struct doctor *doctor)
{
	if (!doctor->facts || (!check_device(doctor) && !doctor->options->virtual_gpu))
		return NULL;
	if (!*doctor->facts->triton) {
		doctor_say(doctor, HEALTH_FAILED, "Triton",
			   "%s; install the triton that this PyTorch requires",
			   doctor->facts->why.triton);
		return NULL;
	}
	doctor_say(doctor, HEALTH_OK, "Triton", "%s", doctor->facts->triton);
	return "cuda";
}
