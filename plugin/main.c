#include "capture/children.h"
#include "capture/load.h"
#include "capture/ranks.h"
#include "cli.h"
#include "dap/dap.h"
#include "doctor/doctor.h"
#include "extract/extract.h"
#include "report/markdown.h"
#include "report/print.h"
#include "report/text.h"
#include "session/batch.h"
#include "tui.h"
#include "verdict/verdict.h"

#include <fcntl.h>
#include <signal.h>

static enum exit_status fail(struct error *error)
{
	print_line(stderr, "diverge: %s", error->message);
	error_destroy(error);
	return EXIT_TROUBLE;
}

static bool has_results(const struct report *report)
{
	return report && (report->calls.count || report->findings.count || report->processes.count);
}

// Standard output is the script's, so the report goes to standard error.
static void print_run(const struct cli *cli, const struct report *report, bool brief)
{
	if (cli->full) {
		report_print_full(stderr, report);
		print_line(stderr, "capture: %s", cli->session.capture.path);
	} else {
		(brief ? report_print_brief : report_print_answer)(stderr, report,
								   cli->session.capture.path);
	}
}

static enum exit_status run_batch(const struct cli *cli)
{
	struct session *session;
	struct error *err = session_create(&cli->session, &session);
	if (err)
		return fail(err);
	batch_run(session);

	const struct report *report = session_report(session);
	const char *trouble = session_trouble(session);
	enum exit_status status = report_exit_status(report, trouble, cli->allowed);
	if (!trouble || has_results(report))
		print_run(cli, report, false);
	if (trouble)
		print_line(stderr, "diverge: %s", trouble);
	bool script_ended_well = !trouble && report->run.script_status == 0;
	session_destroy(session);
	if (status != EXIT_AGREES && script_ended_well)
		ranks_wait(cli->out, cli->session.n_ranks);
	return status;
}

// The answer is left on the screen that the terminal goes back to.
static enum exit_status run_tui(const struct cli *cli, const char *capture)
{
	auto_lines struct lines breakpoints = { 0 };
	foreach (name, cli->breakpoints)
		*list_add(breakpoints) = xstrdup(*name);
	struct tui_options options = { &cli->session, capture,	   cli->process,
				       &breakpoints,  cli->paused, cli->ascii };
	struct tui_result result;
	struct error *err = tui_run(&options, &result);
	if (err)
		return fail(err);
	auto_report const struct report *contents = result.report;
	auto_free char *trouble = result.trouble;
	if (!capture && contents && (!trouble || has_results(contents)))
		print_run(cli, contents, true);
	if (trouble)
		print_line(stderr, "diverge: %s", trouble);
	return report_exit_status(contents, trouble, cli->allowed);
}

static enum exit_status run(const struct cli *cli)
{
	if (!cli->batch && !cli->session.n_ranks && tui_is_possible())
		return run_tui(cli, NULL);
	if (cli->paused || cli->breakpoints.count)
		return fail(error_format("--break and --paused need a live session: a terminal, and"
					 " no --batch"));
	return run_batch(cli);
}

static enum exit_status view(const struct cli *cli)
{
	if (!tui_is_possible())
		return fail(error_format("view needs a terminal that TERM describes; diverge report"
					 " prints a capture as text"));
	auto_free char *folder = NULL;
	struct error *err = ranks_choose(cli->capture, &folder);
	return err ? fail(err) : run_tui(cli, folder);
}

// Gives the report of one process, and the folder that has its files.
static struct error *load(const struct cli *cli, struct report **ret, char **folder_ret)
{
	auto_free char *scripts = NULL;
	TRY(ranks_load_report(cli->capture, cli->process, ret, &scripts));
	*folder_ret = children_folder(scripts, *ret);
	return NULL;
}

static enum exit_status report(const struct cli *cli)
{
	auto_report struct report *contents = NULL;
	auto_free char *folder = NULL;
	struct error *err = load(cli, &contents, &folder);
	if (err)
		return fail(err);
	switch (cli->format) {
	case FORMAT_TEXT:
		if (cli->full)
			report_print_full(stdout, contents);
		else
			report_print_answer(stdout, contents, cli->capture);
		break;
	case FORMAT_JSON:
		report_print_json(stdout, contents);
		break;
	case FORMAT_MARKDOWN:
		markdown_print(stdout, folder, contents);
		break;
	}
	return report_exit_status(contents, false, cli->allowed);
}

static struct error *run_job(const struct cli *cli, const char *capture,
			     const struct report *report, bool *ret)
{
	size_t count = report->findings.count;
	if (cli->finding > count)
		return count ? error_format("%s has no finding %zu; it has %zu", capture,
					    cli->finding, count)
			     : error_format("%s has no finding: its verdict is %s", capture,
					    verdict_name(report->verdict));
	if (cli->folder)
		TRY(extract_check_folder(cli->folder));
	struct recipe recipe;
	struct extract_job job = { capture, cli->finding, &recipe, NULL };
	auto_error struct error *why_not = recipe_init(&recipe, capture, report, cli->finding);
	struct error *err = why_not ? NULL : runner_create(&recipe, &cli->session, &job.runner);
	if (why_not)
		print_paragraph(stdout, "", "This finding cannot be run again: %s.",
				why_not->message);
	else if (!err)
		err = cli->folder ? extract_repro(&job, cli->folder, ret)
				  : extract_workaround(&job, ret);
	runner_destroy(job.runner);
	recipe_deinit(&recipe);
	return err;
}

static enum exit_status seek_remedy(const struct cli *cli)
{
	auto_report struct report *contents = NULL;
	auto_free char *folder = NULL;
	bool found = false;
	struct error *err = load(cli, &contents, &folder);
	if (!err)
		err = run_job(cli, folder, contents, &found);
	if (err)
		return fail(err);
	return found ? EXIT_AGREES : EXIT_DIVERGES;
}

static enum exit_status obey(const struct cli *cli)
{
	switch (cli->command) {
	case COMMAND_RUN:
		return run(cli);
	case COMMAND_VIEW:
		return view(cli);
	case COMMAND_REPORT:
		return report(cli);
	case COMMAND_EXTRACT:
	case COMMAND_WORKAROUND:
		return seek_remedy(cli);
	case COMMAND_DAP:
		return dap_serve() ? EXIT_AGREES : EXIT_TROUBLE;
	case COMMAND_DOCTOR:
		return doctor_run(&cli->session) ? EXIT_AGREES : EXIT_TROUBLE;
	case COMMAND_HELP:
		cli_print_help(stdout);
		break;
	case COMMAND_VERSION:
		puts("diverge " PACKAGE_VERSION);
		break;
	}
	return EXIT_AGREES;
}

static void ignore(int signal)
{
	(void)signal;
}

int main(int argc, char **argv)
{
	(void)argc;
	// A closed standard stream would be taken by the next socket or file that we open.
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
			return EXIT_TROUBLE;

	// A file that grows too large is then an error like a full disk. Unlike SIG_IGN, a handler
	// is not handed down to the script.
	if (signal(SIGXFSZ, ignore) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);

	struct cli cli;
	auto_error struct error *err = cli_init(&cli, argv);
	enum exit_status status =
		err ? fail(error_format("%s (see diverge --help)", err->message)) : obey(&cli);
	cli_deinit(&cli);
	if (fflush(stdout) != 0)
		status = fail(error_errno("cannot write to standard output"));
	return (int)status;
}
