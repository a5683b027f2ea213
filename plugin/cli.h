// The command line.
#pragma once

#include "process/options.h"
#include "util/text.h"

enum command {
	COMMAND_RUN,
	COMMAND_VIEW,
	COMMAND_REPORT,
	COMMAND_EXTRACT,
	COMMAND_WORKAROUND,
	COMMAND_DAP,
	COMMAND_DOCTOR,
	COMMAND_HELP,
	COMMAND_VERSION,
};

enum report_format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_MARKDOWN,
};

struct cli {
	enum command command;
	struct session_options session;
	unsigned allowed; // as for ledger_judge()
	enum report_format format;
	const char *capture; // for the commands that take one
	const char *folder;  // to extract into
	size_t finding;	     // from 1
	int64_t process;     // or PROCESS_GRAVEST
	bool batch;
	bool full;
	bool ascii;
	bool paused;
	struct lines breakpoints;
	struct numbers seeds; // as given: none, one, or one for each rank
	char *out;	      // the capture, or with several ranks the folder of their captures
	char *rank_out;
};

// Borrows from `argv`. Deinit `cli` even on failure.
struct error *cli_init(struct cli *cli, char *const *argv);
void cli_deinit(struct cli *cli);
void cli_print_help(FILE *out);
