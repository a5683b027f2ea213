#include "cli.h"

#include "capture/ranks.h"
#include "verdict/verdict.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_MAX_DUMP 1000000000
// Few enough for a JSON reader that holds its numbers as doubles.
#define SEED_BITS 48

// Each of these takes an option's argument, and returns NULL or what the argument should be.

static const char *set_out(struct cli *cli, const char *text)
{
	cli->session.capture.path = text;
	return NULL;
}

static const char *set_python(struct cli *cli, const char *text)
{
	cli->session.python = text;
	return NULL;
}

static const char *set_debugger(struct cli *cli, const char *text)
{
	cli->session.debugger = text;
	return NULL;
}

static const char *set_keep(struct cli *cli, const char *text)
{
	if (strcmp(text, "all") == 0)
		cli->session.capture.keep = IMPORTANCE_AGREES;
	else if (strcmp(text, "findings") == 0)
		cli->session.capture.keep = IMPORTANCE_DIVERGES;
	else if (strcmp(text, "none") == 0)
		cli->session.capture.keep = IMPORTANCE_NEVER;
	else
		return "none, findings or all";
	return NULL;
}

// Returns what follows a finite number that is not negative, or NULL.
static const char *read_number(const char *text, double *ret)
{
	char *end;
	*ret = strtod(text, &end);
	return end != text && isfinite(*ret) && *ret >= 0 ? end : NULL;
}

static const char *set_max_dump(struct cli *cli, const char *text)
{
	static const char expected[] = "a size such as 500M, 2GB or 1GiB";
	static const char prefixes[] = "KMGT";
	double size;
	const char *unit = read_number(text, &size);
	if (!unit)
		return expected;
	unit += strspn(unit, " ");
	const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	if (prefix) {
		bool binary = *++unit == 'i';
		size *= pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
		unit += binary;
	}
	if ((*unit && strcasecmp(unit, "B") != 0) || size >= 0x1p63)
		return expected;
	cli->session.capture.max_bytes = (uint64_t)size;
	return NULL;
}

static const char *set_tolerance(double *tolerance, const char *text)
{
	const char *rest = read_number(text, tolerance);
	return rest && !*rest ? NULL : "a number that is not negative";
}

static const char *set_rtol(struct cli *cli, const char *text)
{
	return set_tolerance(&cli->session.rtol, text);
}

static const char *set_atol(struct cli *cli, const char *text)
{
	return set_tolerance(&cli->session.atol, text);
}

static const char *set_timeout(struct cli *cli, const char *text)
{
	static const char units[] = "smh";
	double *seconds = &cli->session.timeout;
	const char *rest = read_number(text, seconds);
	const char *unit = rest && *rest && !rest[1] ? strchr(units, *rest) : NULL;
	*seconds *= unit ? pow(60, (double)(unit - units)) : 1;
	return rest && (unit || !*rest) && *seconds > 0 && *seconds < 1e12
		       ? NULL
		       : "a time such as 90, 90s, 5m or 2h";
}

static const char *set_seed(struct cli *cli, const char *text)
{
	cli->seeds.count = 0;
	char *end;
	do {
		errno = 0;
		*list_add(cli->seeds) = strtoll(text, &end, 10);
		if (!isdigit((unsigned char)*text) || (*end && *end != ',') || errno)
			return "a whole number from 0 to 2^63-1, or one for each rank with commas "
			       "between";
		text = end + 1;
	} while (*end);
	return NULL;
}

static const char *set_allow(struct cli *cli, const char *text)
{
	auto_free char *names = xstrdup(text);
	char *rest = names;
	for (const char *name; (name = strsep(&rest, ","));) {
		enum verdict verdict;
		if (!verdict_parse(name, &verdict))
			return "some of rounding, precision, rng, miscompile, crash and unknown,"
			       " with commas between";
		cli->allowed |= 1U << verdict;
	}
	return NULL;
}

static const char *set_format(struct cli *cli, const char *text)
{
	static const char *const names[] = {
		[FORMAT_TEXT] = "text", [FORMAT_JSON] = "json", [FORMAT_MARKDOWN] = "markdown"
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			cli->format = (enum report_format)i;
			return NULL;
		}
	}
	return "text, json or markdown";
}

static const char *set_taps(struct cli *cli, const char *text)
{
	static const char *const names[] = {
		[TAPS_AUTO] = "auto", [TAPS_NEEDED] = "needed", [TAPS_ALL] = "all"
	};
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(text, names[i]) == 0) {
			cli->session.taps = (enum twins)i;
			return NULL;
		}
	}
	return "auto, needed or all";
}

// Leaves `*ret` alone if there is no number.
static const char *read_count(const char *text, int64_t *ret)
{
	char *end = (char *)text;
	if (isdigit((unsigned char)*text))
		*ret = strtoll(text, &end, 10);
	return end;
}

static const char *set_calls(struct cli *cli, const char *text)
{
	do {
		int64_t first = 0;
		text = read_count(text, &first);
		int64_t last = *text == '-' ? INT64_MAX : first;
		text = *text == '-' ? read_count(text + 1, &last) : text;
		if (first < 1 || last < first || (*text && *text != ','))
			return "numbers from 1 and ranges, such as 1,150-152,900-";
		*list_add(cli->session.calls) = (struct call_range){ first, last };
	} while (*text++);
	return NULL;
}

static const char *set_finding(struct cli *cli, const char *text)
{
	int64_t number = 0;
	if (*read_count(text, &number) || number < 1)
		return "a number from 1";
	cli->finding = (size_t)number;
	return NULL;
}

static const char *set_process(struct cli *cli, const char *text)
{
	return *read_count(text, &cli->process) || !*text ? "a number; the script's is 0" : NULL;
}

static const char *set_break(struct cli *cli, const char *text)
{
	*list_add(cli->breakpoints) = text_valid(text);
	return NULL;
}

static const char *set_help(struct cli *cli, const char *text)
{
	(void)text;
	cli->command = COMMAND_HELP;
	return NULL;
}

static const char *set_version(struct cli *cli, const char *text)
{
	(void)text;
	cli->command = COMMAND_VERSION;
	return NULL;
}

enum {
	FOR_RUN = 1 << COMMAND_RUN,
	FOR_VIEW = 1 << COMMAND_VIEW,
	FOR_REPORT = 1 << COMMAND_REPORT,
	FOR_DOCTOR = 1 << COMMAND_DOCTOR,
	FOR_VERDICTS = FOR_RUN | FOR_VIEW | FOR_REPORT,
	FOR_REMEDIES = 1 << COMMAND_EXTRACT | 1 << COMMAND_WORKAROUND,
	FOR_TOOLS = FOR_RUN | FOR_VIEW | FOR_DOCTOR | FOR_REMEDIES,
	FOR_ALL = FOR_TOOLS | FOR_REPORT | 1 << COMMAND_DAP,
};

#define FLAG(member) .flag = offsetof(struct cli, member)

static const struct option {
	const char *name;
	const char *argument; // NULL if it takes none
	unsigned commands;
	const char *help;
	const char *(*set)(struct cli *cli, const char *text);
	size_t flag; // where there is no `set`: the bool that it turns on
} options[] = {
	{ "--batch", NULL, FOR_RUN, "run to the end, then report on standard error", FLAG(batch) },
	{ "--out", "FOLDER", FOR_RUN, "the capture's folder (SCRIPT's name + .diverge)",
	  .set = set_out },
	{ "--python", "PATH", FOR_TOOLS, "the interpreter with PyTorch (the environment's)",
	  .set = set_python },
	{ "--debugger", "PATH", FOR_TOOLS, "the debugger (gdb if found, else cuda-gdb)",
	  .set = set_debugger },
	{ "--keep", "WHICH", FOR_RUN, "tensors to save: none, findings or all (all)",
	  .set = set_keep },
	{ "--max-dump", "SIZE", FOR_RUN, "limit on the saved tensors (1GB)", .set = set_max_dump },
	{ "--rtol", "X", FOR_RUN, "relative tolerance (that of assert_close)", .set = set_rtol },
	{ "--atol", "X", FOR_RUN, "absolute tolerance (that of assert_close)", .set = set_atol },
	{ "--seed", "N", FOR_RUN, "seed for a script that sets none (a fresh one)",
	  .set = set_seed },
	{ "--timeout", "TIME", FOR_RUN, "end the run after this long, and say where it was",
	  .set = set_timeout },
	{ "--calls", "LIST", FOR_RUN, "examine only these calls of each graph, as in 1,150-",
	  .set = set_calls },
	{ "--taps", "WHICH", FOR_RUN, "kernels to look inside: all, needed or auto (auto)",
	  .set = set_taps },
	{ "--check-dynamo", NULL, FOR_RUN,
	  "run the whole script again, uncompiled, to check Dynamo", FLAG(session.check_dynamo) },
	{ "--virtual-gpu", NULL, FOR_RUN | FOR_DOCTOR,
	  "run a CUDA script on a model of a GPU, with no hardware", FLAG(session.virtual_gpu) },
	{ "--break", "NAME", FOR_RUN, "pause at this kernel, op, module or line",
	  .set = set_break },
	{ "--paused", NULL, FOR_RUN, "pause before the first kernel", FLAG(paused) },
	{ "--ascii", NULL, FOR_RUN | FOR_VIEW, "draw with ASCII only", FLAG(ascii) },
	{ "--allow", "VERDICT,...", FOR_VERDICTS, "exit with 0 for these too", .set = set_allow },
	{ "--format", "FORMAT", FOR_REPORT, "for report: text, json or markdown (text)",
	  .set = set_format },
	{ "--full", NULL, FOR_RUN | FOR_REPORT,
	  "print every table and finding, not just the answer", FLAG(full) },
	{ "--finding", "N", FOR_REMEDIES, "for extract and workaround: which (1, the gravest)",
	  .set = set_finding },
	{ "--process", "N", FOR_VIEW | FOR_REPORT | FOR_REMEDIES,
	  "which process of a capture; the script is 0 (the gravest)", .set = set_process },
	{ "--help", NULL, FOR_ALL, "show this", .set = set_help },
	{ "--version", NULL, FOR_ALL, "show the version", .set = set_version },
};

static const struct {
	const char *name;
	enum command command;
	bool takes_capture;
} commands[] = {
	{ "view", COMMAND_VIEW, true },	      { "report", COMMAND_REPORT, true },
	{ "extract", COMMAND_EXTRACT, true }, { "workaround", COMMAND_WORKAROUND, true },
	{ "dap", COMMAND_DAP, false },	      { "doctor", COMMAND_DOCTOR, false },
};

void cli_print_help(FILE *out)
{
	fputs("Usage: diverge [OPTION...] SCRIPT [ARG...]\n"
	      "       diverge [OPTION...] -m MODULE [ARG...]\n"
	      "       diverge view CAPTURE\n"
	      "       diverge report [--full] [--format FORMAT] CAPTURE\n"
	      "       diverge extract [--finding N] CAPTURE FOLDER\n"
	      "       diverge workaround [--finding N] CAPTURE\n"
	      "       diverge dap\n"
	      "       diverge doctor [--python PATH] [--debugger PATH] [--virtual-gpu]\n\n"
	      "Runs a PyTorch script under a debugger, and shows where torch.compile and eager\n"
	      "part ways. On a terminal it opens a live session, where ? lists the keys.\n"
	      "Defaults are in brackets.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *argument = options[i].argument;
		auto_free char *usage =
			xasprintf("%s %s", options[i].name, argument ? argument : "");
		fprintf(out, "  %-22s%s\n", usage, options[i].help);
	}
	fputs("\nExit status: 0 if every result was compared and agrees, or the verdict is\n"
	      "allowed, 1 for a divergence, 2 for unknown or trouble.\n\n"
	      "Examples:\n"
	      "  diverge repro.py\n"
	      "  diverge --batch --allow rounding,precision -m pytest test_model.py\n"
	      "  diverge view repro.diverge\n"
	      "  diverge workaround repro.diverge\n"
	      "  diverge extract repro.diverge bug && cat bug/report.md\n",
	      out);
}

// Reads the option at `*at`, and moves past it.
static struct error *read_option(struct cli *cli, char *const **at)
{
	const char *word = *(*at)++;
	if (strcmp(word, "-h") == 0)
		word = "--help";
	int length = (int)strcspn(word, "=");
	const struct option *option = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		if (strncmp(options[i].name, word, (size_t)length) == 0 &&
		    !options[i].name[length] && options[i].commands & 1U << cli->command)
			option = &options[i];
	if (!option)
		return error_format("unknown option %.*s", length, word);

	const char *text = word[length] ? word + length + 1 : NULL;
	if (text && !option->argument)
		return error_format("%s takes no argument", option->name);
	if (!text && option->argument && **at)
		text = *(*at)++;
	if (option->argument && (!text || !*text))
		return error_format("%s needs its %s", option->name, option->argument);
	if (!option->set)
		*(bool *)((char *)cli + option->flag) = true;
	const char *expected = option->set ? option->set(cli, text) : NULL;
	return expected ? error_format("%s takes %s, not '%s'", option->name, expected, text)
			: NULL;
}

static bool is_option(const char *word)
{
	return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

static struct error *read_capture(struct cli *cli, const char *name, char *const *at)
{
	enum command command = cli->command;
	bool extracts = command == COMMAND_EXTRACT;
	bool options_ended = false;
	while (*at && cli->command == command) {
		if (!options_ended && is_option(*at))
			TRY(read_option(cli, &at));
		else if (!options_ended && strcmp(*at, "--") == 0)
			options_ended = *at++;
		else if (!cli->capture)
			cli->capture = *at++;
		else if (extracts && !cli->folder)
			cli->folder = *at++;
		else
			return error_format("%s takes one capture%s", name,
					    extracts ? " and one folder" : "");
	}
	if (cli->command == command && !cli->capture)
		return error_format("%s needs a capture's folder", name);
	if (cli->command == command && extracts && !(cli->folder && *cli->folder))
		return error_format("extract needs a folder to write to");
	return NULL;
}

static struct error *read_options(struct cli *cli, const char *name, char *const *at)
{
	for (enum command command = cli->command; *at && cli->command == command;) {
		if (!is_option(*at))
			return error_format("%s takes only options, not '%s'", name, *at);
		TRY(read_option(cli, &at));
	}
	return NULL;
}

// torchrun, and launchers like it, set these.
static void read_rank(struct session_options *session)
{
	int64_t rank = -1;
	int64_t size = 0;
	const char *rank_text = getenv("RANK");
	const char *size_text = getenv("WORLD_SIZE");
	if (rank_text && size_text && !*read_count(rank_text, &rank) &&
	    !*read_count(size_text, &size) && rank >= 0 && rank < size && size > 1) {
		session->rank = rank;
		session->n_ranks = size;
	}
}

static struct error *choose_seed(struct cli *cli)
{
	struct session_options *session = &cli->session;
	size_t count = cli->seeds.count;
	if (count > 1 && (int64_t)count != session->n_ranks)
		return error_format("--seed has %zu numbers, for %lld rank%s", count,
				    (long long)MAX(session->n_ranks, 1),
				    session->n_ranks ? "s" : "");
	if (count) {
		session->seed = cli->seeds.items[count > 1 ? (size_t)session->rank : 0];
		return NULL;
	}
	if (getentropy(&session->seed, sizeof(session->seed)) < 0)
		return error_errno("cannot draw a seed");
	session->seed &= ((int64_t)1 << SEED_BITS) - 1;
	return NULL;
}

static struct error *choose_folder(struct cli *cli)
{
	struct session_options *session = &cli->session;
	const char *name = basename(session->target);
	int length = (int)strlen(name);
	if (length > 3 && strcmp(name + length - 3, ".py") == 0)
		length -= 3;
	cli->out = session->capture.path ? xstrdup(session->capture.path)
					 : xasprintf("%.*s%s.diverge", length, name,
						     session->n_ranks ? ".ranks" : "");
	session->capture.path = cli->out;
	if (!session->n_ranks)
		return NULL;
	session->capture.path = cli->rank_out = ranks_folder(cli->out, session->rank);
	return ranks_check(cli->out);
}

// Whatever follows the script belongs to the script.
static struct error *read_run(struct cli *cli, char *const *at)
{
	struct session_options *session = &cli->session;
	while (is_option(*at) && strcmp(*at, "-m") != 0) {
		TRY(read_option(cli, &at));
		if (cli->command != COMMAND_RUN)
			return NULL;
	}
	if (*at && (is_option(*at) || strcmp(*at, "--") == 0))
		session->is_module = strcmp(*at++, "-m") == 0;
	if (!*at)
		return error_format(session->is_module ? "-m needs a module" : "no script to run");
	session->target = *at;
	session->arguments = at + 1;
	if (session->calls.count && session->check_dynamo)
		return error_format(
			"--check-dynamo needs every call, so it cannot go with --calls");
	read_rank(session);
	TRY(choose_seed(cli));
	return choose_folder(cli);
}

struct error *cli_init(struct cli *cli, char *const *argv)
{
	*cli = (struct cli){
		.session = { .rtol = -1, .atol = -1, .capture.max_bytes = DEFAULT_MAX_DUMP },
		.finding = 1,
		.process = PROCESS_GRAVEST,
	};
	char *const *at = *argv ? argv + 1 : argv;
	for (size_t i = 0; *at && i < ARRAY_SIZE(commands); i++) {
		if (strcmp(*at, commands[i].name) == 0) {
			cli->command = commands[i].command;
			return (commands[i].takes_capture ? read_capture : read_options)(cli, *at,
											 at + 1);
		}
	}
	return read_run(cli, at);
}

void cli_deinit(struct cli *cli)
{
	lines_deinit(&cli->breakpoints);
	free(cli->seeds.items);
	free(cli->session.calls.items);
	free(cli->out);
	free(cli->rank_out);
}
