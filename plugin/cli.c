#include "cli.h"

#include "verdict/verdict.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

#define DEFAULT_MAX_DUMP 1000000000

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

static const char *set_seed(struct cli *cli, const char *text)
{
	char *end;
	errno = 0;
	cli->session.seed = strtoll(text, &end, 10);
	return isdigit((unsigned char)*text) && !*end && !errno ? NULL
								: "a whole number from 0 to 2^63-1";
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
	if (strcmp(text, "text") != 0 && strcmp(text, "json") != 0)
		return "text or json";
	cli->format = strcmp(text, "json") == 0 ? FORMAT_JSON : FORMAT_TEXT;
	return NULL;
}

static const char *set_check_dynamo(struct cli *cli, const char *text)
{
	(void)text;
	cli->session.check_dynamo = true;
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
	FOR_REPORT = 1 << COMMAND_REPORT,
};

static const struct option {
	const char *name;
	const char *argument; // NULL if it takes none
	unsigned commands;
	const char *(*set)(struct cli *cli, const char *text);
	const char *help;
} options[] = {
	{ "--batch", NULL, FOR_RUN, NULL, "run to the end, then report on standard error" },
	{ "--out", "FOLDER", FOR_RUN, set_out, "the capture's folder (SCRIPT's name + .diverge)" },
	{ "--python", "PATH", FOR_RUN, set_python, "the interpreter with PyTorch (python3)" },
	{ "--debugger", "PATH", FOR_RUN, set_debugger,
	  "the debugger (cuda-gdb if found, else gdb)" },
	{ "--keep", "WHICH", FOR_RUN, set_keep, "tensors to save: none, findings or all (all)" },
	{ "--max-dump", "SIZE", FOR_RUN, set_max_dump, "limit on the saved tensors (1GB)" },
	{ "--rtol", "X", FOR_RUN, set_rtol, "relative tolerance (that of assert_close)" },
	{ "--atol", "X", FOR_RUN, set_atol, "absolute tolerance (that of assert_close)" },
	{ "--seed", "N", FOR_RUN, set_seed, "seed for a script that sets none (0)" },
	{ "--check-dynamo", NULL, FOR_RUN, set_check_dynamo,
	  "run the script again, uncompiled, to check Dynamo" },
	{ "--allow", "VERDICT,...", FOR_RUN | FOR_REPORT, set_allow, "exit with 0 for these too" },
	{ "--format", "FORMAT", FOR_REPORT, set_format, "for report: text or json (text)" },
	{ "--help", NULL, FOR_RUN | FOR_REPORT, set_help, "show this" },
	{ "--version", NULL, FOR_RUN | FOR_REPORT, set_version, "show the version" },
};

void cli_print_help(FILE *out)
{
	fputs("Usage: diverge [OPTION...] SCRIPT [ARG...]\n"
	      "       diverge [OPTION...] -m MODULE [ARG...]\n"
	      "       diverge report [--format FORMAT] CAPTURE\n\n"
	      "Runs a PyTorch script under a debugger, and shows where torch.compile and eager\n"
	      "part ways. Defaults are in brackets.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		const char *argument = options[i].argument;
		auto_free char *usage =
			xasprintf("%s %s", options[i].name, argument ? argument : "");
		fprintf(out, "  %-22s%s\n", usage, options[i].help);
	}
	fputs("\nExit status: 0 if the results agree or the verdict is allowed, 1 for a\n"
	      "divergence, 2 for unknown or trouble.\n\n"
	      "Examples:\n"
	      "  diverge --batch repro.py\n"
	      "  diverge --batch --allow rounding,precision -m pytest test_model.py\n"
	      "  diverge report repro.diverge\n",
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
	const char *expected = option->set ? option->set(cli, text) : NULL;
	return expected ? error_format("%s takes %s, not '%s'", option->name, expected, text)
			: NULL;
}

static bool is_option(const char *word)
{
	return word && word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

static struct error *read_report(struct cli *cli, char *const *at)
{
	bool options_ended = false;
	while (*at && cli->command == COMMAND_REPORT) {
		if (!options_ended && is_option(*at))
			TRY(read_option(cli, &at));
		else if (!options_ended && strcmp(*at, "--") == 0)
			options_ended = *at++;
		else if (cli->capture)
			return error_format("report takes one capture");
		else
			cli->capture = *at++;
	}
	if (cli->command == COMMAND_REPORT && !cli->capture)
		return error_format("report needs a capture's folder");
	return NULL;
}

static void choose_folder(struct cli *cli)
{
	const char *name = basename(cli->session.target);
	int length = (int)strlen(name);
	if (length > 3 && strcmp(name + length - 3, ".py") == 0)
		length -= 3;
	cli->default_out = xasprintf("%.*s.diverge", length, name);
	cli->session.capture.path = cli->default_out;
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
	if (!session->capture.path)
		choose_folder(cli);
	return NULL;
}

struct error *cli_init(struct cli *cli, char *const *argv)
{
	*cli = (struct cli){
		.session = { .rtol = -1, .atol = -1, .capture.max_bytes = DEFAULT_MAX_DUMP },
	};
	char *const *at = *argv ? argv + 1 : argv;
	if (!*at || strcmp(*at, "report") != 0)
		return read_run(cli, at);
	cli->command = COMMAND_REPORT;
	return read_report(cli, at + 1);
}

void cli_deinit(struct cli *cli)
{
	free(cli->default_out);
}
